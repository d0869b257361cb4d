// The interface that every kind of port implements: PCI NIC, virtual device or kernel interface. A
// port connects the device to one plane (an independent network of the fabric), and has a pair of
// queues for each engine (packet-processing loop).
#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "dpdk/mbuf_pool.hpp"
#include "ports/nic.hpp"

namespace mrc::dpdk {

class PhysicalPort : NonMovable {
 public:
  virtual ~PhysicalPort() = default;

  // Returns what the port needs from each engine's mbuf pool.
  virtual MbufPool::Needs needs() const = 0;
  // Starts the port, or throws an Error. `pools` has one pool for each engine, and outlives the
  // port.
  virtual void open(std::span<const std::unique_ptr<MbufPool>> pools) = 0;
  // Returns the queues through which this engine sends and receives. Call this after open().
  virtual engine::Port& queues(unsigned engine) = 0;

  // The next three functions may wait for the NIC's firmware or the kernel. No engine's lock is
  // held for them, so they must be safe against bursts on the queues, and against each other.

  // Updates `link_` and `speed_mbps_`, and resets the port if the port needs a reset.
  virtual void refresh_link() = 0;
  // Returns the counts of frames that the port itself has dropped since it started.
  virtual engine::PortLosses losses() = 0;
  // Releases what would outlive the process, as the process exits. Most kinds of port need nothing,
  // and keep working. The program's threads may still be polling, so an override must wait for any
  // burst that is under way. The queues must stay valid afterwards, with the link down, and their
  // receive() and transmit() must return 0.
  virtual void close() {}

  const engine::PortInfo& info() const { return info_; }
  bool link_up() const { return link_.load(std::memory_order_relaxed); }
  uint32_t speed_mbps() const { return speed_mbps_.load(std::memory_order_relaxed); }

 protected:
  // A subclass fills in `info_` by the end of open(), and gives `link_` to each of its queues. A
  // speed of 0 means unknown.
  engine::PortInfo info_;
  std::atomic<bool> link_ = false;
  std::atomic<uint32_t> speed_mbps_ = 0;
};

}  // namespace mrc::dpdk
