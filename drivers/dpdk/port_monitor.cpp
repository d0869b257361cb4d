#include "dpdk/port_monitor.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/thread.hpp"
#include "dpdk/eal.hpp"

namespace mrc::dpdk {
namespace {

// A port is polled for at most a fiftieth of the time. That keeps gve, whose link query spins for
// 20 ms, from taking a core.
constexpr int kIdleShare = 50;
constexpr Duration kShortestInterval = 20ms;
constexpr Duration kLongestInterval = 1s;
// A stream of failed sends asks for a check each time, and must not make the thread spin.
constexpr Duration kRest = 1ms;
constexpr Duration kStopTimeout = 5s;

// Refreshes the port's link, and returns when the next check is due, counted from the end of this
// one.
Instant check(PhysicalPort& port) {
  const Instant start = std::chrono::steady_clock::now();
  try {
    port.refresh_link();
  } catch (const std::exception& error) {
    log::error(error.what());
  }
  const Instant end = std::chrono::steady_clock::now();
  return end + std::clamp((end - start) * kIdleShare, kShortestInterval, kLongestInterval);
}

}  // namespace

PortMonitor::~PortMonitor() {
  stop();
  if (thread_.joinable()) thread_.join();
}

void PortMonitor::start(const std::vector<PhysicalPort*>& ports) {
  if (ports.empty()) return;
  const std::lock_guard held(mutex_);
  for (PhysicalPort* port : ports) ports_.push_back({port, kLongAgo});
  thread_ = start_library_thread("mrc-ports", [this] { run(); });
  running_ = true;
}

void PortMonitor::check_soon(const PhysicalPort& port) {
  const std::lock_guard held(mutex_);
  for (Watched& watched : ports_) {
    if (watched.port == &port) watched.due = kLongAgo;
  }
  changed_.notify_all();
}

bool PortMonitor::stop() {
  std::unique_lock held(mutex_);
  stopping_ = true;
  changed_.notify_all();
  return changed_.wait_for(held, kStopTimeout, [this] { return !running_; });
}

void PortMonitor::run() {
  std::unique_lock held(mutex_);
  while (!stopping_) {
    Watched& next = *std::ranges::min_element(ports_, {}, &Watched::due);
    if (const Instant due = next.due; due > std::chrono::steady_clock::now()) {
      changed_.wait_until(held, due);
      continue;
    }
    next.due = kNever;
    held.unlock();
    run_driver_timers();
    const Instant due = check(*next.port);
    std::this_thread::sleep_for(kRest);
    held.lock();
    next.due = std::min(next.due, due);  // An event may have come during the call.
  }
  running_ = false;
  changed_.notify_all();
}

}  // namespace mrc::dpdk
