// An AF_PACKET socket with a memory-mapped receive ring. The kernel's own stack still gets all
// the frames too.
#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "base/network_interface.hpp"
#include "packet/frame_filter.hpp"
#include "wire/frame.hpp"

struct tpacket2_hdr;

namespace mrc::dpdk {

class PacketSocket : NonMovable {
 public:
  // The ring holds about `ring_frames` frames of `mtu` bytes. A `vlan` other than 0 makes the
  // interface promiscuous, because a NIC otherwise drops the tags for which the kernel has no VLAN
  // interface.
  PacketSocket(const NetworkInterface& interface, const FrameFilter& filter, uint32_t mtu,
               uint16_t vlan, size_t ring_frames);

  int fd() const { return socket_.get(); }

  // Only one thread at a time may call the next two functions. receive() copies frames from the
  // ring into buffers from `pool`, and returns their number. Frames wait in the ring while the pool
  // is empty.
  size_t receive(std::span<wire::Frame> frames, wire::FramePool& pool);
  // Returns how many whole quarters of the ring hold unread frames, from 0 to 3.
  uint8_t quarters_full() const;

  // Any thread may call the functions below. take_missed_count() returns how many frames have met a
  // full ring since its last call.
  uint64_t take_missed_count();
  uint64_t times_pool_empty() const { return times_pool_empty_; }
  // These frames were too long for our buffers, or shorter than an Ethernet header.
  uint64_t frames_refused() const { return frames_refused_; }
  // Sends a copy of the frame, without blocking. Returns 0 or an errno value, which is EAGAIN if
  // the kernel has no room now.
  int send(const wire::Frame& frame) const;
  // Clears the error that an interface leaves behind when it goes down, which would fail the next
  // send.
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
  std::atomic<uint64_t> frames_refused_ = 0;
  std::unique_ptr<uint8_t, Unmap> ring_;
};

}  // namespace mrc::dpdk
