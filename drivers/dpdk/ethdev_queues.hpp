#pragma once

#include <atomic>
#include <mutex>
#include <span>

#include "dpdk/interrupt_gate.hpp"
#include "dpdk/mbuf_pool.hpp"
#include "dpdk/packet_socket.hpp"
#include "engine/port.hpp"

namespace mrc::dpdk {

// One engine's bursts on a DPDK Ethernet device.
class EthdevQueues final : public engine::Port {
 public:
  struct Setup {
    uint16_t port;
    uint16_t queue;
    MbufPool* pool;
    bool receives = true;
    uint16_t ring_size = 0;  // 0 where a full ring holds the sender back, as with memif
    const InterruptGate* gate = nullptr;    // of a memif
    std::mutex* shared_transmit = nullptr;  // where engines share a queue that frees mbufs at once
    PacketSocket* kernel_frames = nullptr;  // where ARP, discovery and ping stay with the kernel
  };

  EthdevQueues(const std::atomic<bool>& link, const Setup& setup) : Port(link), setup_(setup) {}

  size_t receive(std::span<wire::Frame> frames, Instant now) override;
  size_t transmit(std::span<wire::Frame> frames, Instant now) override;
  Instant deadline() const override { return look_again_at_; }
  uint8_t backlog() override;

  uint64_t frames_received() const { return frames_received_; }

 private:
  bool usable() const {
    return link().load(std::memory_order_relaxed) &&
           (setup_.gate == nullptr || setup_.gate->closed());
  }

  Setup setup_;
  uint64_t frames_received_ = 0;
  Instant look_again_at_ = kNever;
};

}  // namespace mrc::dpdk
