// The command line of `mrc doctor`.
#include "mrc/doctor/doctor.hpp"
#include "mrc/shared/arguments.hpp"

namespace mrc::cli {

void add_doctor(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_action(
      app, "doctor", "Check the config, the host and the network; change nothing", chosen, doctor);
  add_config_option(command);
  command
      .add_option("--peer,peer", options.peer,
                  "Probe this address over each plane; the peer's device must be running")
      ->type_name("ADDRESS");
  command
      .add_option_function<std::string>(
          "--report", [&report = options.report](const std::string& path) { report = path; },
          "Also write a file for a bug report (default: mrc-report.txt)")
      ->expected(0, 1)
      ->type_name("FILE");
}

}  // namespace mrc::cli
