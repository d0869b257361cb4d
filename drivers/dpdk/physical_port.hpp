#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "dpdk/mbuf_pool.hpp"
#include "engine/nic.hpp"

namespace mrc::dpdk {

// One plane's port, with a pair of queues for each engine.
class PhysicalPort : Pinned {
 public:
  // Of each engine's pool.
  struct Needs {
    size_t frames = 0;
    size_t frame_size = wire::kFrameCapacity;
    int socket = SOCKET_ID_ANY;
  };

  virtual ~PhysicalPort() = default;

  virtual Needs needs() const = 0;
  // There is a pool for each engine.
  virtual void open(std::span<const std::unique_ptr<MbufPool>> pools) = 0;
  virtual engine::Port& queues(unsigned engine) = 0;
  virtual void refresh_link() = 0;
  virtual engine::PortLosses losses() = 0;

  const engine::PortInfo& info() const { return info_; }
  bool link_up() const { return link_.load(std::memory_order_relaxed); }

 protected:
  engine::PortInfo info_;
  std::atomic<bool> link_ = false;
};

}  // namespace mrc::dpdk
