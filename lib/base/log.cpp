#include "base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <memory>

#include "base/environment.hpp"

namespace mrc::log {
namespace {

spdlog::logger* make_logger() {
  auto made =
      std::make_unique<spdlog::logger>("mrc", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  made->set_pattern("mrc: %l: %v");
  const std::string name = environment("MRC_LOG").value_or("warn");
  const auto level = spdlog::level::from_str(name);
  made->set_level(level == spdlog::level::off && name != "off" ? spdlog::level::warn : level);
  return made.release();
}

// Never destroyed: the application's threads may log while the process exits.
spdlog::logger& logger() {
  static spdlog::logger* const instance = make_logger();
  return *instance;
}

}  // namespace

void debug(std::string_view message) { logger().debug(message); }
void warn(std::string_view message) { logger().warn(message); }
void error(std::string_view message) { logger().error(message); }
bool debugging() { return logger().should_log(spdlog::level::debug); }

}  // namespace mrc::log
