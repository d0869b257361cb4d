#include "runtime/process_exit.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/files.hpp"
#include "base/fork.hpp"
#include "base/thread.hpp"
#include "base/time.hpp"

namespace mrc::runtime {
namespace {

constexpr Duration kThreadCheckInterval = 250ms;

// The lasting threads of the library and of DPDK, which renamed its own in release 23.11. A thread
// with any other name counts as the program's.
constexpr std::array<std::string_view, 12> kLibraryThreads{
    "mrc-engine",      "mrc-ports", "mrc-control",     "mrc-caller",
    "mrc-events",      "mrc-cm",    "mrc-wake",        "mrc-exit",
    "eal-intr-thread", "dpdk-intr", "iavf-event-thre", "dpdk-iavf-event"};

bool is_library_thread(const std::string& id) {
  const auto name = first_line_of(fmt::format("/proc/self/task/{}/comm", id));
  return name && std::ranges::count(kLibraryThreads, *name) > 0;
}

// The link to the executable goes when the main thread ends. Reading it takes no descriptor.
bool main_thread_may_have_ended() {
  char first = 0;
  return readlink("/proc/self/exe", &first, 1) < 0;
}

// A listing of the threads can miss one that starts meanwhile, but the kernel's count cannot. The
// library's threads are checked before and after that count, so it includes them all.
bool only_library_threads_remain() {
  std::vector<std::string> ours = names_in("/proc/self/task");
  std::erase_if(ours, [](const std::string& id) { return !is_library_thread(id); });
  const std::string status = contents_of("/proc/self/status").value_or("");
  // The main thread stays in the count, as a zombie.
  return status.find("\nState:\tZ") != std::string::npos &&
         status.find(fmt::format("\nThreads:\t{}\n", ours.size() + 1)) != std::string::npos &&
         std::ranges::all_of(ours, is_library_thread);
}

void await_end_of_program() {
  for (;; std::this_thread::sleep_for(kThreadCheckInterval)) {
    try {
      if (main_thread_may_have_ended() && only_library_threads_remain()) return;
    } catch (const std::bad_alloc&) {
      continue;  // The next check may find memory.
    }
  }
}

}  // namespace

// ELF destructors run within the first exit handler to have been registered, and a handler that is
// registered meanwhile runs next. atexit() would not do, because its handlers run with the calling
// library's own destructors.
void run_last_at_exit(void (*work)()) {
  const auto handler = [](int /*status*/, void* function) {
    const NoCancellation no_cancellation;
    reinterpret_cast<void (*)()>(function)();
  };
  if (on_exit(handler, reinterpret_cast<void*>(work)) != 0)
    handler(0, reinterpret_cast<void*>(work));
}

void end_process_with_program() {
  // A forked child does not inherit the thread.
  static std::optional<unsigned> started_in_generation;
  const ForkLock one_at_a_time;
  if (started_in_generation == ForkLock::generation()) return;
  sigset_t programs_mask;
  pthread_sigmask(SIG_SETMASK, nullptr, &programs_mask);
  start_library_thread("mrc-exit", [programs_mask] {
    await_end_of_program();
    // The program's exit handlers run on this thread, and signals must still reach them.
    pthread_sigmask(SIG_SETMASK, &programs_mask, nullptr);
    std::exit(0);
  }).detach();
  started_in_generation = ForkLock::generation();
}

}  // namespace mrc::runtime
