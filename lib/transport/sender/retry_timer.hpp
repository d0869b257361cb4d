// A QP's local ACK timeout and its retry counter, which decide when to give up on the peer.
//
// Selective retransmission (the Recovery class) repairs most losses long before this timer expires,
// and uses no retries. Timeouts and NACKs (the responder's reports of packets that it could not
// accept) draw on one counter. Any progress, such as a newly acknowledged packet, resets the
// counter.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/time.hpp"

namespace mrc::transport {

struct RetryPolicy {
  // Programs choose verbs timeouts for hardware NICs, which are never descheduled. A software peer
  // may be descheduled for long, so from_verbs() puts a floor under each timeout, and a floor under
  // the total time before the QP fails.
  static constexpr Duration kLeastVerbsTimeout = 1ms;
  static constexpr Duration kLeastVerbsTimeToFail = 4s;

  // Duration::max() means that the timer never expires.
  Duration timeout = Duration::max();
  // The linear retries come first, and each waits `timeout`. Each further retry doubles the wait,
  // up to about 17 s, or up to 250 ms if `least_time_to_fail` is set.
  uint8_t linear_retries = 0;
  uint8_t exponential_retries = 0;
  // If this is set, the retries never run out.
  bool endless = false;
  // Even if the retries are used up, retrying goes on until this long has passed without progress.
  Duration least_time_to_fail{};

  // Returns the policy for a QP that sets MRC's own timeout or retry attributes. The policy follows
  // Table 7-1 of the MRC specification, with no floors. An `exponential` of 25 means endless
  // retries.
  static RetryPolicy exact(Duration timeout, uint8_t linear, uint8_t exponential);
  // Returns the policy for a QP that sets only the `timeout` and `retry_cnt` of verbs. `timeout` is
  // the attribute's exponent, and all `retry_count` retries are linear.
  static RetryPolicy from_verbs(uint8_t timeout, uint8_t retry_count);

  // These two functions decode the timeout attribute of MRC and that of verbs, whose units differ.
  static Duration mrc_timeout(uint8_t exponent) { return 1024ns * (int64_t{1} << exponent); }
  static Duration verbs_timeout(uint8_t exponent) {
    return exponent == 0 ? Duration::max() : 4096ns * (int64_t{1} << exponent);
  }
};

class RetryTimer {
 public:
  explicit RetryTimer(const RetryPolicy& policy) : policy_(policy) {}

  // Returns when to call on_timeout(). This is kNever until on_progress() starts the timer.
  Instant deadline() const { return deadline_; }

  Instant last_progress() const { return last_progress_; }

  // Returns whether the QP has been retrying without progress for a good part of its time to fail.
  bool is_stuck(Instant now) const {
    return retries_ > 0 && now - last_progress_ > RetryPolicy::kLeastVerbsTimeToFail / 8;
  }

  // Restarts the timer, and gives back all retries.
  void on_progress(Instant now) {
    retries_ = 0;
    last_progress_ = now;
    wait(now, policy_.timeout);
  }

  // This is on_progress() for a QP that has sent nothing, because it waits for its turn. Thousands
  // of QPs may wait, so the timer then runs for at least a second.
  void on_waiting_for_turn(Instant now) {
    on_progress(now);
    wait(now, std::max<Duration>(policy_.timeout, 1s));
  }

  // on_timeout() and on_nack() each use up a retry and restart the timer. They return false if the
  // QP must now fail.
  bool on_timeout(Instant now);
  // As an exception, a NACK changes nothing if its packet was sent before the last retry. The NACKs
  // for packets that were in flight together therefore cost one retry in all.
  bool on_nack(Instant packet_sent_at, Instant now);

 private:
  bool use_retry(Instant now);
  void wait(Instant now, Duration time) {
    deadline_ = time == Duration::max() ? kNever : now + time;
  }

  RetryPolicy policy_;
  uint32_t retries_ = 0;
  Instant last_progress_ = kLongAgo;
  Instant last_retry_ = kLongAgo;
  Instant deadline_ = kNever;
};

}  // namespace mrc::transport
