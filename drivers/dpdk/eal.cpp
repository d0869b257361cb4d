#include "dpdk/eal.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <rte_timer.h>
#include <sched.h>

#include <atomic>
#include <deque>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/thread.hpp"
#include "base/units.hpp"
#include "dpdk/libc/descriptors.hpp"

namespace mrc::dpdk {
namespace {

std::atomic<bool> started_by_us = false;

struct RecentLines {
  std::mutex mutex;
  std::deque<std::string> lines;
};

// The object is never destroyed, because DPDK's threads outlive the exit handlers.
RecentLines& recent() {
  static auto* const lines = new RecentLines;
  return *lines;
}

ssize_t take_log_line(void* /*cookie*/, const char* text, size_t size) noexcept {
  try {
    const std::string_view line = config::trimmed({text, size});
    log::debug(line);
    const std::lock_guard held(recent().mutex);
    recent().lines.emplace_back(line);
    if (recent().lines.size() > 3) recent().lines.pop_front();
  } catch (const std::exception&) {
    return 0;
  }
  return static_cast<ssize_t>(size);
}

// Asks for one lcore that may run on any of the process's cores, which keeps DPDK from pinning or
// adding threads.
std::string lcore_argument() {
  return fmt::format("--lcores=0@({})", fmt::join(allowed_cores(), ","));
}

std::vector<std::string> eal_arguments(const config::DeviceConfig& config, size_t frames) {
  std::vector<std::string> arguments{"mrc", lcore_argument(), "--no-telemetry",
                                     log::debugging() ? "--log-level=info" : "--log-level=warning"};
  const size_t without_pci = arguments.size();
  for (const config::PortConfig& port : config.ports) {
    if (port.kind == config::PortConfig::Kind::kPci) arguments.push_back("--allow=" + port.device);
  }
  if (arguments.size() == without_pci) {
    constexpr size_t kReservedPerFrame = 9 << 10;  // A mempool reserves memory in whole pages.
    const size_t megabytes = 32 + (frames * kReservedPerFrame >> 20);
    arguments.insert(arguments.end(),
                     {"--no-pci", "--no-huge", "--no-shconf", "-m", std::to_string(megabytes)});
  } else {
    arguments.emplace_back("--in-memory");
  }
  arguments.insert(arguments.end(), config.eal_arguments.begin(), config.eal_arguments.end());
  return arguments;
}

}  // namespace

void start_eal(const config::DeviceConfig& config, size_t frames) {
  if (rte_lcore_count() > 0) return;
  manage_descriptors();
  if (FILE* stream = fopencookie(nullptr, "w", {nullptr, take_log_line, nullptr, nullptr})) {
    rte_openlog_stream(stream);
  }
  // DPDK keeps pointers into its arguments.
  static const auto* const kept = new std::vector(eal_arguments(config, frames));
  std::vector<char*> argv;
  for (const std::string& argument : *kept) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  log::debug(fmt::format("starting DPDK: {}", fmt::join(*kept, " ")));

  // rte_eal_init runs on a thread of its own, because it pins the calling thread, and DPDK's
  // threads inherit that thread's signal mask.
  int error = 0;
  start_library_thread(kEalThreadName, [&] {
    if (rte_eal_init(static_cast<int>(kept->size()), argv.data()) < 0) error = rte_errno;
  }).join();
  if (error != 0) {
    throw Error(error == EINVAL ? EINVAL : ENODEV, "DPDK did not start with '{}': {}{}",
                fmt::join(*kept, " "), errno_text(error), recent_log());
  }
  started_by_us = true;
}

bool eal_is_ours() { return started_by_us; }

void run_driver_timers() {
  if (!started_by_us) return;
  // The timers belong to the only lcore, whose thread ended once the EAL had started.
  RTE_PER_LCORE(_lcore_id) = rte_get_main_lcore();
  rte_timer_manage();
}

std::string recent_log() {
  if (const auto shortage = take_descriptor_shortage())
    return fmt::format("; DPDK cannot open a descriptor: {}", *shortage);
  const std::lock_guard held(recent().mutex);
  if (recent().lines.empty()) return "";
  return fmt::format(" (DPDK said: {})", fmt::join(std::exchange(recent().lines, {}), "; "));
}

}  // namespace mrc::dpdk
