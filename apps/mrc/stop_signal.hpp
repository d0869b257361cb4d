#pragma once

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/time.hpp"

namespace mrc::cli {

// Once one is made, SIGINT, SIGTERM and SIGHUP only ask the command to end.
class StopSignal {
 public:
  StopSignal() {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP})
      std::signal(signal, [](int /*signal*/) { came_ = 1; });
  }

  explicit operator bool() const { return came_ != 0; }

  // False if it was cut short.
  bool sleep_for(Duration time) const {
    const auto now = [] { return Instant(std::chrono::steady_clock::now()); };
    for (const Instant end = now() + time; !*this && now() < end;)
      std::this_thread::sleep_for(std::min<Duration>(end - now(), 50ms));
    return !*this;
  }

 private:
  static inline volatile std::sig_atomic_t came_ = 0;
};

}  // namespace mrc::cli
