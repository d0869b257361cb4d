// The command line of `mrc switch`.
#include "mrc/shared/arguments.hpp"
#include "mrc/switch/switch.hpp"

namespace mrc::cli {

void add_switch(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_action(
      app, "switch", "Emulate a fabric between real endpoints, and read faults from standard input",
      chosen, run_switch);
  command.add_option("fabric", options.file, "The TOML file that describes the fabric")->required();
  command
      .add_option("--hosts", options.hosts,
                  "The hosts that get ports on the switch, as in 0,4 (default: all)")
      ->delimiter(',')
      ->allow_extra_args(false);
  command
      .add_option(
          "--port", options.ports,
          "Attach a host through this device in place of memif, as in p0.h4=eth1; repeatable")
      ->allow_extra_args(false);
}

}  // namespace mrc::cli
