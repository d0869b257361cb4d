#include "perf/interruption.hpp"

#include <csignal>
#include <cstring>

#include "base/error.hpp"

namespace mrc::perf {
namespace {

volatile std::sig_atomic_t received = 0;

}  // namespace

void catch_signals() {
  struct sigaction action {};
  action.sa_handler = [](int number) { received = number; };
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before {};
    sigaction(number, &action, &before);
    if (number == SIGHUP && before.sa_handler == SIG_IGN)
      sigaction(number, &before, nullptr);  // nohup
  }
}

void check_interruption() {
  if (received != 0) throw Error(EINTR, "interrupted by SIG{}", sigabbrev_np(received));
}

}  // namespace mrc::perf
