#pragma once

#include <optional>
#include <vector>

#include "wire/transport_headers.hpp"

namespace mrc::transport {

// Which PSNs have arrived, and which of them no SACK has shown yet (section 7.5).
class ReceiveWindow {
 public:
  enum class Arrival : uint8_t { kNew, kDuplicate, kBeyond };

  struct Bitmap {
    wire::Psn base;
    uint64_t bits;
  };

  ReceiveWindow(wire::Psn first, uint32_t size);

  wire::Psn expected() const { return expected_; }
  wire::Psn cumulative() const { return expected_ - 1; }

  uint32_t waiting() const { return waiting_; }  // arrived, and above the cumulative PSN
  uint32_t messages_completed() const { return messages_; }

  Arrival classify(wire::Psn psn) const {
    const int32_t distance = psn - expected_;
    if (distance >= size_) return Arrival::kBeyond;
    return distance < 0 || (word(psn).arrived & bit(psn)) != 0 ? Arrival::kDuplicate
                                                               : Arrival::kNew;
  }

  void record(wire::Psn psn, bool ends_message) {
    Word& target = word(psn);
    target.arrived |= bit(psn);
    target.unreported |= bit(psn);
    if (ends_message) target.ends_message |= bit(psn);
    if (psn.is_after(highest_)) highest_ = psn;
    ++waiting_;
  }

  bool expected_has_arrived() const { return (word(expected_).arrived & bit(expected_)) != 0; }

  // Moves past the expected PSN, which must have arrived. Returns whether it ended a message.
  bool advance() {
    Word& target = word(expected_);
    const uint64_t mask = bit(expected_);
    const bool ended = (target.ends_message & mask) != 0;
    messages_ += ended ? 1 : 0;
    target.arrived &= ~mask;
    target.unreported &= ~mask;
    target.ends_message &= ~mask;
    expected_ = expected_ + 1;
    --waiting_;
    return ended;
  }

  // The next SACK's bitmap: it starts at the lowest PSN not yet reported (section 7.5.2.2).
  Bitmap take_bitmap();
  // The highest PSN may lie just past the bitmap, and be reported as a SACK's trigger only.
  void mark_reported(wire::Psn psn);
  bool has_unreported() const { return lowest_unreported().has_value(); }
  // For a requester that may have missed SACKs.
  void report_again(wire::Psn psn) {
    if (psn.is_after(cumulative())) word(psn).unreported |= bit(psn);
  }
  void report_all_again();

 private:
  struct Word {
    uint64_t arrived = 0;
    uint64_t unreported = 0;
    uint64_t ends_message = 0;
  };

  static uint64_t bit(wire::Psn psn) { return uint64_t{1} << (psn.value() % 64); }
  Word& word(wire::Psn psn) { return words_[psn.value() / 64 & mask_]; }
  const Word& word(wire::Psn psn) const { return words_[psn.value() / 64 & mask_]; }
  std::optional<wire::Psn> lowest_unreported() const;

  int32_t size_;
  wire::Psn expected_;
  wire::Psn highest_;
  uint32_t waiting_ = 0;
  uint32_t messages_ = 0;
  // A ring with two words to spare, so that a word never holds both ends of the window.
  std::vector<Word> words_;
  size_t mask_;
};

}  // namespace mrc::transport
