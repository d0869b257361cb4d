// Helpers for the threads that libmrc starts inside an application's process.
#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>
#include <vector>

#include "base/non_movable.hpp"

namespace mrc {

// The name of the thread that initialises DPDK's environment abstraction layer (EAL). DPDK's mlx
// drivers list the verbs devices on that thread, and libmrc recognises the name in order to leave
// mrc0 out of their list.
constexpr const char* kEalThreadName = "mrc-eal";

// While this object lives, pthread_cancel does not act on the calling thread. A request stays
// pending until the program's next cancellation point. Cancellation unwinds the stack like an
// exception, which would abort the process at the first noexcept function or destructor.
class NoCancellation : NonMovable {
 public:
  NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  ~NoCancellation() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

// Returns the cores in the calling thread's affinity mask.
inline std::vector<unsigned> allowed_cores() {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<unsigned> cores;
  for (unsigned core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

// Binds the calling thread to one core, and returns whether that worked.
inline bool pin_to(unsigned core) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(core, &set);
  return sched_setaffinity(0, sizeof set, &set) == 0;
}

// Starts a thread with all signals blocked, so that the application's signals never go to that
// thread. `name` may have up to 15 characters. The new thread reads `name`, possibly after this
// function returns, so pass a string literal. List the name of a lasting thread in
// runtime/process_exit.cpp.
template <typename Function>
std::thread start_library_thread(const char* name, Function body) {
  struct SignalsBlocked : NonMovable {
    sigset_t before{};
    SignalsBlocked() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  } const blocked;
  return std::thread([name, body = std::move(body)]() mutable {
    pthread_setname_np(pthread_self(), name);
    body();
  });
}

}  // namespace mrc
