#include "transport/sender/retry_timer.hpp"

#include <algorithm>

namespace mrc::transport {
namespace {

constexpr uint8_t kEndlessRetries = 25;
constexpr uint8_t kLargestTimeoutExponent = 24;
// Caps the back-off of a QP with verbs timeouts, so that the QP fails soon after
// least_time_to_fail.
constexpr Duration kLongestExtraWait = 250ms;

}  // namespace

RetryPolicy RetryPolicy::exact(Duration timeout, uint8_t linear, uint8_t exponential) {
  return {timeout, linear, exponential, exponential == kEndlessRetries, 0ns};
}

RetryPolicy RetryPolicy::from_verbs(uint8_t timeout, uint8_t retry_count) {
  return {std::max(verbs_timeout(timeout), kLeastVerbsTimeout), retry_count, 0, false,
          kLeastVerbsTimeToFail};
}

bool RetryTimer::use_retry(Instant now) {
  last_retry_ = now;
  return ++retries_ <= uint32_t{policy_.linear_retries} + policy_.exponential_retries ||
         policy_.endless || now - last_progress_ < policy_.least_time_to_fail;
}

bool RetryTimer::on_timeout(Instant now) {
  if (!use_retry(now)) return false;
  const Duration cap = policy_.least_time_to_fail > 0ns
                           ? kLongestExtraWait
                           : RetryPolicy::mrc_timeout(kLargestTimeoutExponent);
  Duration time = policy_.timeout;
  for (uint32_t retry = policy_.linear_retries; retry < retries_ && time < cap; ++retry) {
    time = std::min(2 * time, cap);
  }
  wait(now, time);
  return true;
}

bool RetryTimer::on_nack(Instant packet_sent_at, Instant now) {
  if (packet_sent_at < last_retry_) return true;
  wait(now, policy_.timeout);
  return use_retry(now);
}

}  // namespace mrc::transport
