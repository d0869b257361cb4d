// The sender's side of the ring to one other end (see layout.hpp).
#pragma once

#include <bit>

#include "base/time.hpp"
#include "ports/ring/layout.hpp"

namespace mrc::ring {

class RingWriter {
 public:
  RingWriter() = default;
  // Empties `ring`, and offers it to the process with the token `receiver`, which reports back in
  // `progress`. `own` is this end's token.
  RingWriter(DescriptorRing& ring, Token own, Token receiver, const Progress& progress)
      : ring_(&ring), progress_(&progress), own_(own) {
    if (ring.receiver.load(std::memory_order_relaxed) != Token::kNone) {
      for (auto& slot : ring.slots) slot.store({}, std::memory_order_relaxed);
    }
    ring.receiver.store(receiver, std::memory_order_release);
  }

  // Returns how many buffers the receiver may still be reading.
  uint32_t held() const { return pushed_ - reclaimed_; }

  // Adds a frame to the burst that publish() will show. held() must be below
  // DescriptorRing::kSlots.
  void push(uint32_t buffer, uint32_t size, path::Plane plane) {
    if (pushed_ != published_) store_last();
    last_ = std::bit_cast<uint64_t>(
        Descriptor{++pushed_ & Descriptor::kNumberMask, buffer, size, plane, 0});
  }
  void publish() {
    if (pushed_ == published_) return;
    last_ |= std::bit_cast<uint64_t>(Descriptor{.ends_burst = 1});
    store_last();
    slot(published_).store(std::bit_cast<Descriptor>(first_), std::memory_order_release);
    published_ = pushed_;
  }

  // Passes the buffers that the receiver has released to `take_back`, and returns how many. A
  // report of more frames than were sent is ignored.
  template <typename TakeBack>
  uint32_t reclaim(TakeBack take_back) {
    if (progress_->sender.load(std::memory_order_acquire) != own_) return 0;
    const uint32_t count = progress_->released.load(std::memory_order_acquire) - reclaimed_;
    return count <= published_ - reclaimed_ ? reclaim(count, take_back) : 0;
  }
  // Takes back every buffer, because the receiver has gone.
  template <typename TakeBack>
  uint32_t reclaim_all(TakeBack take_back) {
    publish();
    return reclaim(held(), take_back);
  }

  // Call this when a frame finds no room. Returns for how long the receiver has released nothing.
  Duration stalled_for(Instant now) {
    stalled_since_ = std::min(stalled_since_, now);
    return now - stalled_since_;
  }

 private:
  std::atomic<Descriptor>& slot(uint32_t frame) {
    return ring_->slots[frame % DescriptorRing::kSlots];
  }

  void store_last() {
    if (pushed_ - 1 == published_) {
      first_ = last_;
    } else {
      slot(pushed_ - 1).store(std::bit_cast<Descriptor>(last_), std::memory_order_relaxed);
    }
  }

  template <typename TakeBack>
  uint32_t reclaim(uint32_t count, TakeBack take_back) {
    for (uint32_t i = 0; i < count; ++i)
      take_back(static_cast<uint32_t>(slot(reclaimed_ + i).load(std::memory_order_relaxed).buffer));
    reclaimed_ += count;
    if (count > 0) stalled_since_ = kNever;
    return count;
  }

  DescriptorRing* ring_ = nullptr;
  const Progress* progress_ = nullptr;
  Token own_ = Token::kNone;
  // These three are running counts of frames, which wrap.
  uint32_t pushed_ = 0;
  uint32_t published_ = 0;
  uint32_t reclaimed_ = 0;
  // These are the burst's first and latest descriptors, as words, which a compiler does not store
  // field by field.
  uint64_t first_ = 0;
  uint64_t last_ = 0;
  Instant stalled_since_ = kNever;
};

}  // namespace mrc::ring
