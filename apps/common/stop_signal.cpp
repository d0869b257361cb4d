#include "common/stop_signal.hpp"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/error.hpp"

namespace mrc {
namespace {

volatile std::sig_atomic_t stop_signal = 0;

}  // namespace

void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = [](int number) { stop_signal = number; };
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before {};
    sigaction(number, nullptr, &before);
    if (number != SIGHUP || before.sa_handler != SIG_IGN) sigaction(number, &action, nullptr);
  }
}

bool asked_to_stop() { return stop_signal != 0; }

void check_interruption() {
  if (asked_to_stop()) throw Error(EINTR, "{}{}", kInterrupted, sigabbrev_np(stop_signal));
}

bool sleep_unless_stopped(Duration time) {
  const auto now = [] { return Instant(std::chrono::steady_clock::now()); };
  for (const Instant end = now() + time; !asked_to_stop() && now() < end;)
    std::this_thread::sleep_for(std::min<Duration>(end - now(), 50ms));
  return !asked_to_stop();
}

}  // namespace mrc
