// The receiver's side of the ring from one other end (see layout.hpp).
#pragma once

#include <optional>

#include "ports/ring/layout.hpp"

namespace mrc::ring {

class RingReader {
 public:
  RingReader() = default;
  // Reads `ring`, of the process with the token `sender`, and reports back in `progress`. `own` is
  // this end's token.
  RingReader(const DescriptorRing& ring, Token own, Token sender, Progress& progress)
      : ring_(&ring), progress_(&progress), own_(own) {
    progress.released.store(0, std::memory_order_relaxed);
    progress.sender.store(sender, std::memory_order_release);
  }

  // Returns the next descriptor, if the sender has published it. Its fields are not checked.
  std::optional<Descriptor> peek() const {
    if (ring_->receiver.load(std::memory_order_acquire) != own_ || held() == DescriptorRing::kSlots)
      return std::nullopt;
    const Descriptor next =
        ring_->slots[taken_ % DescriptorRing::kSlots].load(std::memory_order_acquire);
    if (next.number != ((taken_ + 1) & Descriptor::kNumberMask)) return std::nullopt;
    return next;
  }
  // Returns whether the sender has written at least `count` descriptors that are not yet taken.
  bool has(uint32_t count) const {
    const uint32_t last = taken_ + count;
    return ring_->slots[(last - 1) % DescriptorRing::kSlots]
               .load(std::memory_order_relaxed)
               .number == (last & Descriptor::kNumberMask);
  }
  // Moves past the descriptor that peek() returned, and returns its slot, for release().
  uint32_t take() { return taken_++ % DescriptorRing::kSlots; }
  // Returns how many of the sender's buffers this end still uses.
  uint32_t held() const { return taken_ - released_; }

  // Frames may be released in any order, but the sender gets their buffers back in order, and only
  // after report().
  void release(uint32_t slot) {
    if (slot != released_ % DescriptorRing::kSlots) {
      early_[slot] = true;
      return;
    }
    while (early_[++released_ % DescriptorRing::kSlots])
      early_[released_ % DescriptorRing::kSlots] = false;
  }
  void report() { progress_->released.store(released_, std::memory_order_release); }

 private:
  const DescriptorRing* ring_ = nullptr;
  Progress* progress_ = nullptr;
  Token own_ = Token::kNone;
  // These two are running counts of frames, which wrap.
  uint32_t taken_ = 0;
  uint32_t released_ = 0;
  // These slots were released before an earlier one.
  std::array<bool, DescriptorRing::kSlots> early_{};
};

}  // namespace mrc::ring
