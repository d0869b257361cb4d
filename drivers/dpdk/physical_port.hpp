#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "dpdk/mbuf_pool.hpp"
#include "ports/nic.hpp"

namespace mrc::dpdk {

// One plane's port, with a pair of queues for each engine.
class PhysicalPort : NonMovable {
 public:
  virtual ~PhysicalPort() = default;

  // What the port needs of each engine's pool.
  virtual MbufPool::Needs needs() const = 0;
  // There is a pool for each engine.
  virtual void open(std::span<const std::unique_ptr<MbufPool>> pools) = 0;
  virtual engine::Port& queues(unsigned engine) = 0;

  // These three may wait for the NIC's firmware or the kernel, and may run while the engines do.
  // The first reads the link, and restarts a port that its driver has asked to have reset.
  virtual void refresh_link() = 0;
  virtual engine::PortLosses losses() = 0;
  virtual void close() {}

  const engine::PortInfo& info() const { return info_; }
  bool link_up() const { return link_.load(std::memory_order_relaxed); }
  uint32_t speed_mbps() const { return speed_mbps_.load(std::memory_order_relaxed); }

 protected:
  engine::PortInfo info_;
  std::atomic<bool> link_ = false;
  std::atomic<uint32_t> speed_mbps_ = 0;
};

}  // namespace mrc::dpdk
