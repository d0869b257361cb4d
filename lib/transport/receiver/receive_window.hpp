// A stream's PSN window: a bitmap of the packets that have arrived but are not yet processed.
// A packet is processed once all earlier packets are, and its own bytes are in memory and its
// immediate, if any, has completed. The cumulative PSN is the last processed PSN, and the window
// starts just above it.
//
// A SACK (selective acknowledgement) shows only 64 PSNs, so the window also tracks which arrivals
// no SACK has reported yet. Section 7.5 of the MRC specification gives the rules.
#pragma once

#include <optional>
#include <vector>

#include "wire/transport_headers.hpp"

namespace mrc::transport {

class ReceiveWindow {
 public:
  // kDuplicate includes every PSN below the window. kBeyond means that the PSN lies above the
  // window.
  enum class Arrival : uint8_t { kNew, kDuplicate, kBeyond };

  // Bit n of `bits` is set if the packet with PSN `base` + n has arrived.
  struct Bitmap {
    wire::Psn base;
    uint64_t bits;
  };

  // `first` is the first PSN to expect, and `size` is in packets.
  ReceiveWindow(wire::Psn first, uint32_t size);

  // Returns the lowest PSN that has not been processed. That packet may have arrived already, if
  // its immediate is waiting for a posted receive.
  const wire::Psn& expected() const { return expected_; }
  wire::Psn cumulative() const { return expected_ - 1; }

  // Returns how many packets above the cumulative PSN have arrived.
  uint32_t waiting() const { return waiting_; }
  // Returns how many messages have been processed to their end. A transport ACK carries this MSN.
  uint32_t messages_completed() const { return messages_; }

  Arrival classify(wire::Psn psn) const {
    const int32_t distance = psn - expected_;
    if (distance >= size_) return Arrival::kBeyond;
    return distance < 0 || (word(psn).arrived & bit(psn)) != 0 ? Arrival::kDuplicate
                                                               : Arrival::kNew;
  }

  // Notes the arrival of a packet that classify() found to be new. Only advance() moves the window.
  void record(wire::Psn psn, bool ends_message) {
    Word& target = word(psn);
    target.arrived |= bit(psn);
    target.unreported |= bit(psn);
    if (ends_message) target.ends_message |= bit(psn);
    if (psn.is_after(highest_)) highest_ = psn;
    ++waiting_;
  }

  bool is_alone_and_expected(wire::Psn psn) const { return psn == expected_ && waiting_ == 0; }
  // Acts like record() and advance() for a packet that is_alone_and_expected().
  void pass(bool ends_message) {
    highest_ = expected_;
    expected_ = expected_ + 1;
    messages_ += ends_message ? 1 : 0;
  }

  bool expected_has_arrived() const { return (word(expected_).arrived & bit(expected_)) != 0; }

  // Moves past the expected packet, which must have arrived. Returns whether the packet ended a
  // message.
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

  // Returns the bitmap for the next SACK, and marks the bitmap's PSNs as reported. The bitmap
  // covers the lowest arrival that is not yet reported (section 7.5.2.2). If has_unreported() is
  // still true afterwards, another SACK is needed.
  Bitmap take_bitmap();
  // Marks the PSN of a SACK's trigger, the packet that caused the SACK, as reported. A SACK names
  // its trigger in a field of its own, so the bitmap need not cover that PSN.
  void mark_reported(wire::Psn psn);
  bool has_unreported() const { return lowest_unreported().has_value(); }
  // These two functions mark arrivals as unreported again, for a requester that may have missed
  // SACKs. `psn` must be a duplicate according to classify().
  void report_again(wire::Psn psn) {
    if (psn.is_after(cumulative())) word(psn).unreported |= bit(psn);
  }
  void report_all_again();

 private:
  // Each field has one bit for each of 64 consecutive PSNs.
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
  // This is the highest PSN that has arrived.
  wire::Psn highest_;
  uint32_t waiting_ = 0;
  uint32_t messages_ = 0;
  // The words form a ring with two words to spare, so that no word holds both ends of the window.
  std::vector<Word> words_;
  size_t mask_;
};

}  // namespace mrc::transport
