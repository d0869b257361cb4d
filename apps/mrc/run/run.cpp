#include "mrc/run/run.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "config/device_config.hpp"
#include "config/faults.hpp"
#include "config/preload.h"
#include "mrc/run/device_files.hpp"
#include "mrc/run/provider_host.hpp"
#include "mrc/run/variables.hpp"

namespace mrc::cli {
namespace {

namespace fs = std::filesystem;

// Finds one of our libraries, in the build directory or the installation that holds this program.
fs::path locate(const char* built, const char* installed) {
  const fs::path home = fs::read_symlink("/proc/self/exe").parent_path();
  fs::path path = fs::exists(home / "libmrc.so.0")
                      ? home / built
                      : (home / MRC_LIBDIR_FROM_BINDIR / installed).lexically_normal();
  if (!fs::exists(path)) throw Error(ENOENT, "{} is missing; install mrc again", path.string());
  if (path.string().find_first_of(":;") != std::string::npos) {
    throw Error(EINVAL,
                "{} cannot stand in a search path; install mrc where there is no ':' or ';'",
                path.string());
  }
  return path;
}

void prepend(const char* variable, const std::string& entry) {
  const auto rest = environment(variable);
  setenv(variable, (rest ? entry + ":" + *rest : entry).c_str(), 1);
}

void use_preloading() {
  fs::path library = locate("libmrc-preload.so", "libmrc-preload.so");
  // A space ends an entry of LD_PRELOAD.
  if (library.string().find(' ') != std::string::npos) {
    prepend("LD_LIBRARY_PATH", library.parent_path());
    library = library.filename();
  }
  // The preload goes after the existing entries, because a sanitizer's runtime must come first.
  const auto others = environment("LD_PRELOAD");
  setenv("LD_PRELOAD", (others ? *others + ":" + library.string() : library.string()).c_str(), 1);
}

void use_standin() {
  prepend("LD_LIBRARY_PATH",
          locate("drivers/verbs/standin/libibverbs.so.1", "mrc/libibverbs.so.1").parent_path());
}

void use_provider() {
  if (std::string_view(MRC_PROVIDER_FILE).empty()) {
    throw Error(ENOTSUP,
                "mrc was built with an rdma-core whose provider interface it does not know; leave "
                "out --via provider, as the other routes work with any release");
  }
  const fs::path plugin = locate(MRC_PROVIDER_FILE, "libibverbs/" MRC_PROVIDER_FILE);
  prepare_host_for_provider();
  // A plug-in in RDMAV_DRIVERS is loaded before Soft-RoCE's own provider. libibverbs adds the file
  // name's suffix.
  prepend("RDMAV_DRIVERS", plugin.parent_path() / "libmrc");
}

// Reports a bad config or fault now, because the program would only say that it cannot open the
// device.
config::DeviceConfig check_settings() {
  if (!config::config_path()) config::local_link_name();
  config::DeviceConfig config = config::current_device_config();
  config::parse_faults(environment("MRC_FAULT").value_or(""), config.ports.size());
  return config;
}

// Starts the record from which the preload tells whether the program has used mrc0. A killed
// program leaves its record behind, so those of dead processes are removed here.
void start_record() {
  const fs::path directory = private_directory();
  for (const std::string& name : names_in(directory)) {
    if (!name.starts_with("run.")) continue;
    const auto process = static_cast<pid_t>(std::strtol(name.c_str() + 4, nullptr, 10));
    if (kill(process, 0) != 0 && errno == ESRCH) unlink((directory / name).c_str());
  }
  const fs::path record = directory / fmt::format("run.{}", getpid());
  replace_file(record, "");
  setenv(MRC_RUN_RECORD, record.c_str(), 1);
}

}  // namespace

int run(const RunOptions& options) {
  if (options.command.empty()) throw Error(EINVAL, "name a program, as in: mrc run ibv_devinfo");
  if (!options.faults.empty()) {
    setenv("MRC_FAULT", fmt::format("{}", fmt::join(options.faults, ";")).c_str(), 1);
  }
  if (!options.pcap.empty()) setenv("MRC_PCAP", fs::absolute(options.pcap).c_str(), 1);
  const config::DeviceConfig config = check_settings();
  const bool preloads = options.route == RunRoute::kAuto || options.route == RunRoute::kPreload;
  if (options.rdma_cm.value_or(false) && !preloads)
    throw Error(EINVAL, "--rdma-cm needs the preload; leave out --via, or use --via preload");
  const bool is_only_device = !host_has_real_device();
  const bool has_rdma_cm = preloads && options.rdma_cm.value_or(is_only_device);
  setenv(MRC_RUN_RDMA_CM, has_rdma_cm ? "1" : "0", 1);
  // Without the preload, UCX finds no node in /dev, and must stay free to take another transport.
  if (options.variables.value_or(is_only_device && preloads)) set_application_variables();
  // An enclosing `mrc run`, as around mpirun, leaves the verdict to this one.
  if (const auto outer = environment(MRC_RUN_RECORD)) unlink(outer->c_str());

  // The default uses two routes. Preloading misses a program that dlopens libibverbs, and the
  // stand-in library misses a program with an RPATH.
  if (preloads) {
    use_preloading();
    setenv(MRC_RUN_FILES, make_device_files(config, has_rdma_cm).c_str(), 1);
    const auto level = environment("MRC_LOG");
    if (level != "off" && level != "error") start_record();
  }
  if (options.route == RunRoute::kAuto || options.route == RunRoute::kStandin) use_standin();
  if (options.route == RunRoute::kProvider) use_provider();

  std::vector<char*> arguments;
  arguments.reserve(options.command.size() + 1);
  for (const std::string& word : options.command)
    arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  const int error = errno;
  if (const auto record = environment(MRC_RUN_RECORD)) unlink(record->c_str());
  throw Error(EINVAL, "cannot run {}: {}", options.command[0], errno_text(error));
}

}  // namespace mrc::cli
