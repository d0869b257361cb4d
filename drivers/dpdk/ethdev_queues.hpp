// One engine's receive queue and transmit queue on a DPDK Ethernet device. This is the data path:
// the engine (a packet-processing loop) moves its bursts of frames through this class.
#pragma once

#include <atomic>
#include <mutex>
#include <span>

#include "dpdk/interrupt_gate.hpp"
#include "dpdk/mbuf_pool.hpp"
#include "engine/port.hpp"
#include "packet/packet_socket.hpp"

namespace mrc::dpdk {

class EthdevQueues final : public engine::Port {
 public:
  struct Setup {
    uint16_t port;
    uint16_t queue;
    MbufPool* pool;
    bool receives = true;
    // This is 0 where a full ring holds the sender back, as with memif.
    uint16_t ring_size = 0;
    bool may_be_locked = false;
    bool has_vlan = false;
    const InterruptGate* gate = nullptr;  // Only a memif has a gate.
    // This is set where engines share a transmit queue. Such a queue must free its mbufs at once.
    std::mutex* shared_transmit = nullptr;
    // This is set where ARP, neighbour discovery and ping stay with the kernel, and are read from
    // there.
    PacketSocket* kernel_frames = nullptr;
  };

  EthdevQueues(const std::atomic<bool>& link, const Setup& setup) : Port(link), setup_(setup) {}

  size_t receive(std::span<wire::Frame> frames, Instant now) override;
  size_t transmit(std::span<wire::Frame> frames, Instant now) override;
  Instant deadline() const override { return next_poll_at_; }
  uint8_t backlog() override { return backlog_; }

  // Any thread may read these counts. A frame that a full ring refuses is counted each time it is
  // offered.
  uint64_t frames_received() const { return frames_received_.load(std::memory_order_relaxed); }
  uint64_t frames_offered() const { return frames_offered_.load(std::memory_order_relaxed); }

  // Another thread holds this lock while it resets the port. Meanwhile a burst moves no frames, and
  // does not wait for the lock.
  void lock();
  bool try_lock() {
    return !setup_.may_be_locked || !locked_.exchange(true, std::memory_order_acquire);
  }
  void unlock() { locked_.store(false, std::memory_order_release); }

 private:
  uint8_t measure_backlog() const;
  bool usable() const {
    return link().load(std::memory_order_relaxed) &&
           (setup_.gate == nullptr || setup_.gate->closed());
  }

  Setup setup_;
  std::atomic<bool> locked_ = false;
  uint8_t backlog_ = 0;
  Instant backlog_measured_at_ = kLongAgo;
  std::atomic<uint64_t> frames_received_ = 0;
  std::atomic<uint64_t> frames_offered_ = 0;
  Instant next_poll_at_ = kNever;
};

}  // namespace mrc::dpdk
