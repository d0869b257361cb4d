#include "mrc/serve/serve.hpp"

#include <grp.h>
#include <mrc.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/thread.hpp"
#include "base/units.hpp"
#include "common/output.hpp"
#include "common/stop_signal.hpp"
#include "serve/server.hpp"

namespace mrc::cli {
namespace {

serve::Entrance::Permissions permissions_of(const ServeOptions& options) {
  const std::string& mode = options.mode;
  if (mode.empty() || mode.size() > 4 || mode.find_first_not_of("01234567") != std::string::npos)
    throw Error(EINVAL, "--mode: '{}' is not a mode in octal, such as 660", mode);
  serve::Entrance::Permissions permissions{static_cast<mode_t>(std::stoul(mode, nullptr, 8))};
  if (options.group.empty()) return permissions;
  const group* const named = getgrnam(options.group.c_str());
  const auto number = named != nullptr ? named->gr_gid : config::parse_count(options.group);
  if (!number || *number >= UINT32_MAX)
    throw Error(EINVAL, "--group: there is no group '{}'; groupadd makes one", options.group);
  permissions.group = static_cast<gid_t>(*number);
  return permissions;
}

std::vector<unsigned> cores_of(const ServeOptions& options, size_t ports) {
  if (options.cores.empty()) return {};
  auto cores = config::parse_cores(options.cores).value_or(std::vector<unsigned>());
  if (cores.empty() || cores.size() > ports ||
      std::set(cores.begin(), cores.end()).size() < cores.size()) {
    throw Error(EINVAL,
                "--cores: '{}' is not a list of 1 to {} different cores, such as 2,3; a port has "
                "at most one",
                options.cores, ports);
  }
  const std::vector<unsigned> allowed = allowed_cores();
  for (const unsigned core : cores) {
    if (std::ranges::count(allowed, core) == 0)
      throw Error(EINVAL, "--cores: this process may not run on core {}; choose another", core);
  }
  return cores;
}

}  // namespace

int serve_ports(const ServeOptions& options) {
  if (!config::config_path()) {
    throw Error(EINVAL,
                "there is no config file, and the default device needs no server; write one with "
                "mrc init, or name one with --config");
  }
  const config::DeviceConfig config = config::current_device_config();
  const std::vector<unsigned> cores = cores_of(options, config.ports.size());
  catch_stop_signals();
  static auto* const server = new serve::Server(config, cores, permissions_of(options),
                                                reinterpret_cast<const void*>(&mrc_query_version));
  fmt::print("Serving {} on {} ports, at {}\n", config.transport.address.to_string(),
             config.ports.size(), server->socket().string());
  flush_output();
  while (!asked_to_stop()) server->serve();
  const serve::Forwarder::Counters total = server->stop();
  fmt::print("Frames: {} sent, {} received, {} turned round, {} for no process\n", total.sent,
             total.received, total.turned_round, total.unclaimed);
  return 0;
}

}  // namespace mrc::cli
