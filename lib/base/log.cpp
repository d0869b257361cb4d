#include "base/log.hpp"

#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <cstdio>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/environment.hpp"
#include "base/escape.hpp"
#include "base/thread.hpp"

namespace mrc::log {
namespace {

// spdlog's own sink for stderr has a mutex, which stays locked in a child that is forked while
// another thread logs. This sink relies on the lock of stdio, which the C library resets in a
// child.
class StderrSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    const std::string line =
        fmt::format("mrc: {}: {}\n", spdlog::level::to_string_view(message.level),
                    escape_controls({message.payload.data(), message.payload.size()}));
    const NoCancellation no_cancellation;
    std::fwrite(line.data(), 1, line.size(), stderr);
    std::fflush(stderr);
  }
  void flush_() override {}
};

spdlog::logger* make_logger() {
  auto made = std::make_unique<spdlog::logger>("mrc", std::make_shared<StderrSink>());
  const std::string name = environment("MRC_LOG").value_or("warn");
  const auto level = spdlog::level::from_str(name);
  made->set_level(level == spdlog::level::off && name != "off" ? spdlog::level::warn : level);
  return made.release();
}

// The logger is never destroyed, because the application's threads may log while the process exits.
spdlog::logger& logger() {
  static spdlog::logger* const instance = make_logger();
  return *instance;
}

// The queue of deferred warnings must also outlast exit, so no part of it has a destructor.
std::mutex deferred_mutex;
std::vector<std::string>* deferred = nullptr;
std::timed_mutex writing_mutex;

}  // namespace

void debug(std::string_view message) { logger().debug(message); }
void info(std::string_view message) { logger().info(message); }
void warn(std::string_view message) { logger().warn(message); }
void error(std::string_view message) { logger().error(message); }
bool debugging() { return logger().should_log(spdlog::level::debug); }
bool informing() { return logger().should_log(spdlog::level::info); }

void defer_warning(std::string message) {
  const std::lock_guard held(deferred_mutex);
  if (deferred == nullptr) deferred = new std::vector<std::string>;
  deferred->push_back(std::move(message));
}

// `writing_mutex` makes an exiting process wait, for up to a second, for the lines that another
// thread has begun to write.
void write_deferred() noexcept {
  const std::unique_lock writing(writing_mutex,
                                 std::chrono::system_clock::now() + std::chrono::seconds(1));
  std::unique_lock held(deferred_mutex);
  const std::unique_ptr<std::vector<std::string>> lines(std::exchange(deferred, nullptr));
  held.unlock();
  if (!lines) return;
  try {
    for (const std::string& line : *lines) warn(line);
  } catch (const std::exception&) {
    return;  // There is no memory for the logger.
  }
}

}  // namespace mrc::log
