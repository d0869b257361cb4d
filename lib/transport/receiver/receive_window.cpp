#include "transport/receiver/receive_window.hpp"

#include <bit>

namespace mrc::transport {

ReceiveWindow::ReceiveWindow(wire::Psn first, uint32_t size)
    : size_(static_cast<int32_t>(size)),
      expected_(first),
      highest_(first - 1),
      words_(std::bit_ceil(size / 64 + 2)),
      mask_(words_.size() - 1) {}

std::optional<wire::Psn> ReceiveWindow::lowest_unreported() const {
  if (waiting_ == 0) return std::nullopt;
  for (wire::Psn psn = expected_ - expected_.value() % 64; !psn.is_after(highest_);
       psn = psn + 64) {
    if (word(psn).unreported != 0) return psn + std::countr_zero(word(psn).unreported);
  }
  return std::nullopt;
}

ReceiveWindow::Bitmap ReceiveWindow::take_bitmap() {
  if (waiting_ == 0) return {cumulative(), 1};
  wire::Psn base = lowest_unreported().value_or(highest_);
  // The bitmap reaches no further than needed. It ends just below the highest PSN, or at the
  // highest PSN if that PSN is still unreported.
  const bool highest_unreported = (word(highest_).unreported & bit(highest_)) != 0;
  const wire::Psn top_base = highest_ - wire::kSackBits + (highest_unreported ? 1 : 0);
  if (base.is_after(top_base)) base = top_base;
  if (cumulative().is_after(base)) base = cumulative();

  const unsigned shift = base.value() % 64;
  Word& low = word(base);
  Word& high = word(base + 64);
  uint64_t bits = low.arrived >> shift;
  low.unreported &= ~(~uint64_t{0} << shift);
  if (shift != 0) {
    bits |= high.arrived << (64 - shift);
    high.unreported &= ~uint64_t{0} << shift;
  }
  return {base, base == cumulative() ? bits | 1 : bits};
}

void ReceiveWindow::mark_reported(wire::Psn psn) {
  if (psn.is_after(cumulative())) word(psn).unreported &= ~bit(psn);
}

void ReceiveWindow::report_all_again() {
  if (waiting_ == 0) return;
  for (Word& each : words_) each.unreported = each.arrived;
}

}  // namespace mrc::transport
