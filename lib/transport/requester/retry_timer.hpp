#pragma once

#include <cstdint>

#include "base/time.hpp"

namespace mrc::transport {

struct RetryPolicy {
  // Verbs timeouts were chosen for NICs, which are never descheduled.
  static constexpr Duration kLeastVerbsTimeout = 1ms;
  static constexpr Duration kShortestVerbsTimeout = 4s;

  Duration timeout = Duration::max();  // max: it never expires
  uint8_t linear_retries = 0;
  uint8_t exponential_retries = 0;
  bool endless = false;
  Duration shortest_timeout{};  // the QP does not give up sooner, whatever the counts

  // To the letter of the specification's Table 7-1.
  static RetryPolicy exact(Duration timeout, uint8_t linear, uint8_t exponential);
  static RetryPolicy from_verbs(uint8_t timeout, uint8_t retry_count);

  static Duration mrc_timeout(uint8_t exponent) { return 1024ns * (int64_t{1} << exponent); }
  static Duration verbs_timeout(uint8_t exponent) {
    return exponent == 0 ? Duration::max() : 4096ns * (int64_t{1} << exponent);
  }
};

// A QP's local ACK timeout and its one retry counter.
class RetryTimer {
 public:
  explicit RetryTimer(const RetryPolicy& policy) : policy_(policy) {}

  Instant deadline() const { return deadline_; }

  void on_progress(Instant now) {
    retries_ = 0;
    last_progress_ = now;
    wait(now, policy_.timeout);
  }

  // Both return false when the retries are used up.
  bool on_timeout(Instant now);
  // The NACKs of one flight of packets cost one retry between them.
  bool on_nack(Instant packet_sent_at, Instant now);

 private:
  bool spend(Instant now);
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
