#include "mrc/shared/other_devices.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <optional>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/escape.hpp"
#include "base/files.hpp"
#include "control/client/controller.hpp"

namespace mrc::cli {
namespace {

// The environment is read from /proc, so that a process of another group is not disturbed, and is
// not waited for if it is stopped.
bool is_of_another_group(pid_t process) {
  const auto ours = environment("MRC_LINK");
  if (!ours) return false;
  // Each variable ends with a zero byte.
  const std::string all = '\0' + contents_of(fmt::format("/proc/{}/environ", process)).value_or("");
  return all.find('\0' + ("MRC_LINK=" + *ours) + '\0') == std::string::npos;
}

// A process of an earlier release does not name its config file.
std::string how_to_select(const control::Json& identity) {
  return escape_controls(fmt::format(
      "{} (pid {}) uses the device {}; select that with --config {}",
      identity.value("program", "a process"), identity.at("pid").dump(),
      identity.at("device").get<std::string>(), identity.value("config", "and its file")));
}

}  // namespace

bool config_file_is_named() { return environment("MRC_CONFIG").value_or("default") != "default"; }

std::vector<control::Json> ask_other_devices(const std::string& device,
                                             const control::Json& request) {
  const auto own = control::find_sockets(device);
  std::vector<control::Json> answers;
  for (const auto& path : control::find_sockets(std::nullopt)) {
    if (std::ranges::count(own, path) > 0) continue;
    try {
      auto owner = control::ControlSocket::open(path);
      if (!owner || is_of_another_group(owner->peer().pid)) continue;
      const std::string its = owner->call({{"do", "identify"}}, 1s).at("device");
      if (its != device && !its.starts_with("link-"))
        answers.emplace_back(owner->call(request))["pid"] = owner->peer().pid;
    } catch (const Error& error) {
      if (error.code() != ECONNRESET && !is_of_another_group(control::process_named_by(path)))
        fmt::print(stderr, "mrc: on another device, {}\n", escape_controls(error.what()));
    }
  }
  return answers;
}

void mention_other_devices() {
  if (config_file_is_named()) return;
  try {
    const control::Target target = control::Target::current();
    if (find_owner(target)) return;
    for (const control::Json& other : ask_other_devices(target.name(), {{"do", "identify"}})) {
      fmt::print(stderr, "mrc: this command is for {}, which no process uses. {}\n", target.name(),
                 how_to_select(other));
    }
  } catch (const std::exception&) {
    return;  // This is only a hint, and the command itself reports a bad config.
  }
}

}  // namespace mrc::cli
