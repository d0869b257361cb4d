#include "control/model/target.hpp"

#include <linux/capability.h>
#include <unistd.h>

#include <sstream>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/files.hpp"

namespace mrc::control {
namespace {

// Returns whether the process has CAP_NET_ADMIN. Anyone can have every capability in a user
// namespace of their own, so the capability counts only in this process's namespace, or in one that
// maps all users. That second case admits root when its namespace cannot be inspected from here.
bool administers_network(pid_t process) {
  const std::string directory =
      process == getpid() ? "/proc/self" : fmt::format("/proc/{}", process);
  std::istringstream status(contents_of(directory + "/status").value_or(""));
  uint64_t capabilities = 0;
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("CapEff:"))
      capabilities = std::strtoull(&line[sizeof "CapEff:"], nullptr, 16);
  }
  const auto users = first_line_of(directory + "/uid_map");
  const bool maps_all_users = users && users->ends_with(" 4294967295");
  std::error_code ignored;
  const bool shares_namespace =
      std::filesystem::equivalent(directory + "/ns/user", "/proc/self/ns/user", ignored);
  // A new namespace's uid_map is empty. Only a kernel without user namespaces has none at all.
  const bool has_namespaces = std::filesystem::exists("/proc/self/uid_map", ignored);
  return (capabilities >> CAP_NET_ADMIN & 1) != 0 &&
         (!has_namespaces || maps_all_users || shares_namespace);
}

}  // namespace

Target Target::current() {
  return {config::current_device_config(),
          config::config_path() ? std::nullopt : std::optional(config::local_link_name())};
}

std::string Target::name() const {
  return link ? "link-" + *link : config.transport.address.to_string();
}

std::filesystem::path Target::state_file() const {
  const auto chosen = environment("MRC_STATE_DIR");
  std::error_code ignored;  // An error shows when the file is opened.
  return (chosen ? std::filesystem::absolute(*chosen, ignored).lexically_normal()
          : link ? private_directory() / "state"
                 : "/var/lib/mrc") /
         (name() + ".json");
}

void Target::check_authority(pid_t process) const {
  if (link || administers_network(process)) return;
  throw Error(EPERM, "changing the device {} needs CAP_NET_ADMIN; run it as root", name());
}

}  // namespace mrc::control
