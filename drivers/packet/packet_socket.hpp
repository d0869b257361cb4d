#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "base/network_interface.hpp"
#include "wire/frame.hpp"

struct tpacket2_hdr;

namespace mrc::dpdk {

// An AF_PACKET socket that hears what is addressed to an interface, except TCP. The kernel still
// gets it all too.
class PacketSocket : NonMovable {
 public:
  PacketSocket(const NetworkInterface& interface, uint32_t mtu, uint16_t vlan, size_t ring_frames);

  // For one thread at a time. Frames wait in the ring while the pool is empty.
  size_t receive(std::span<wire::Frame> frames, wire::FramePool& pool);
  uint8_t quarters_full() const;

  // The rest is for any thread.
  uint64_t take_missed_count();
  uint64_t times_pool_empty() const { return times_pool_empty_; }
  // Returns 0 or an errno value.
  int send(const wire::Frame& frame) const;
  // An interface that went down leaves an error behind, which would cost the next frame.
  void clear_error() const;

 private:
  struct Unmap {
    size_t size;
    void operator()(uint8_t* ring) const;
  };

  tpacket2_hdr& slot_at(size_t index) const;

  UniqueFd socket_;
  size_t slot_size_;
  size_t slots_per_block_;
  size_t slots_;
  size_t next_slot_ = 0;
  std::atomic<uint64_t> times_pool_empty_ = 0;
  std::unique_ptr<uint8_t, Unmap> ring_;
};

}  // namespace mrc::dpdk
