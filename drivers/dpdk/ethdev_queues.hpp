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
    // These are DPDK's port id, the index of both queues on that port, and the engine's pool.
    uint16_t port;
    uint16_t queue;
    MbufPool* pool;
    // This is false for an engine that has no receive queue of its own on the port.
    bool receives = true;
    // This is the receive ring's size, from which backlog() works out how full the ring is. It is 0
    // where a full ring holds the sender back and drops nothing, as with memif; backlog() is then
    // 0.
    uint16_t ring_size = 0;
    // Set this if another thread may reset or close the port. Otherwise bursts skip the lock below,
    // and lock() keeps nothing out.
    bool may_be_locked = false;
    // If this is set, receive() puts back any VLAN tag that the NIC has stripped.
    bool has_vlan = false;
    // Set this if the driver's bursts may call a function that is a cancellation point, as the tap
    // and pcap drivers do. Each burst then disables cancellation.
    bool has_cancellation_points = false;
    // Only a memif has a gate. No frames move while the gate lets DPDK's interrupt thread run.
    const InterruptGate* gate = nullptr;
    // This is set where engines share a transmit queue, which only a memif port makes them do. Its
    // driver must free each mbuf within the call that sends it. Otherwise one engine would free
    // mbufs into another engine's pool, which has no lock.
    std::mutex* shared_transmit = nullptr;
    // This is set for a NIC that the kernel drives too, such as mlx5. ARP, neighbour discovery and
    // ping then go to the kernel's interface, and receive() reads them from this socket.
    PacketSocket* kernel_frames = nullptr;
  };

  EthdevQueues(const std::atomic<bool>& link, const Setup& setup) : Port(link), setup_(setup) {}

  size_t receive(std::span<wire::Frame> frames, Instant now) override;
  size_t transmit(std::span<wire::Frame> frames, Instant now) override;
  Instant deadline() const override { return next_poll_at_; }
  uint8_t backlog() override { return backlog_; }

  // Any thread may read these counts, which show whether the port is alive. frames_offered() counts
  // the frames that were passed to transmit(), so a frame that a full ring refuses counts again at
  // each try.
  uint64_t frames_received() const { return frames_received_.load(std::memory_order_relaxed); }
  uint64_t frames_offered() const { return frames_offered_.load(std::memory_order_relaxed); }

  // Another thread holds this lock while it resets or closes the port. lock() waits for a burst
  // that is under way. While the lock is held, a burst moves no frames, and does not wait for the
  // lock.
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
  // While the gate is open, no frame can be read. A memif peer wakes a sleeping engine only once
  // for the frames that it sends meanwhile, so the engine must poll again by itself at this time.
  Instant next_poll_at_ = kNever;
};

}  // namespace mrc::dpdk
