// A requester's wait for the transport ACK of packets that SACKs have already shown as arrived.
//
// Usually that ACK was lost, and the requester solicits it again. But the responder of a plain QP
// also withholds the ACK while a write with immediate waits for a posted receive. MRC has no RNR
// NAK for it, so the requester itself times that wait against its `rnr_retry`.
#pragma once

#include <algorithm>

#include "path/plane_health.hpp"

namespace mrc::transport {

class AckWait {
 public:
  // Sets how long an immediate may wait for a receive. Duration::max() means no limit.
  void limit_receive_wait(Duration limit) { receive_wait_ = limit; }

  // Call this when a transport ACK covers new packets.
  void on_ack() {
    solicitations_ = 0;
    held_since_ = kNever;
    hold_confirmed_ = false;
  }
  // Call this when a packet is first sent by an idle QP, or is newly acknowledged.
  void on_progress(Instant now) {
    if (solicitations_ == 0) quiet_since_ = now;
  }
  // Call this for each SACK that shows the oldest unacknowledged packet as an immediate that has
  // arrived but is not processed.
  void on_held(Instant now) {
    held_since_ = std::min(held_since_, now);
    hold_confirmed_ = true;
    solicitations_ = 0;
    quiet_since_ = now;
  }

  // Returns whether the answer to the latest solicitation showed an immediate that waits.
  bool hold_confirmed() const { return hold_confirmed_; }
  // Returns whether the latest solicitation was sent after the immediate's time had run out. Only
  // its answer may fail the QP, because an older SACK may have waited for a descheduled requester.
  bool solicited_after_limit() const { return last_solicitation_ >= end_of_receive_wait(); }

  // Returns when to solicit the ACK. `timeout` is how long an answer may take.
  Instant solicitation_due(Duration timeout) const {
    if (!hold_confirmed_)
      return quiet_since_ + path::PlaneHealth::backed_off(timeout, solicitations_);
    // The responder sends its ACK unasked once a receive is posted. The questions therefore grow
    // rare, so that thousands of waiting QPs cost the other QPs next to nothing.
    const Instant due =
        quiet_since_ + std::max(timeout, std::min((quiet_since_ - held_since_) / 2, kLongestQuiet));
    return solicited_after_limit() ? due : std::min(due, end_of_receive_wait());
  }
  // Returns whether this is the first solicitation since the responder last answered one.
  bool on_solicited(Instant now) {
    quiet_since_ = last_solicitation_ = now;
    hold_confirmed_ = false;
    return solicitations_++ == 0;
  }

 private:
  static constexpr Duration kLongestQuiet = 1s;

  Instant end_of_receive_wait() const {
    return receive_wait_ == Duration::max() || held_since_ == kNever ? kNever
                                                                     : held_since_ + receive_wait_;
  }

  Duration receive_wait_ = Duration::max();
  // The wait before the next solicitation counts from this time.
  Instant quiet_since_ = kLongAgo;
  Instant last_solicitation_ = kLongAgo;
  // A SACK first showed the waiting immediate at this time. kNever means that none waits.
  Instant held_since_ = kNever;
  // This counts the solicitations in a row that went unanswered.
  uint32_t solicitations_ = 0;
  bool hold_confirmed_ = false;
};

}  // namespace mrc::transport
