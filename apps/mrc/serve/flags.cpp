// The command line of `mrc serve`.
#include "mrc/serve/serve.hpp"
#include "mrc/shared/arguments.hpp"

namespace mrc::cli {

void add_serve(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_action(app, "serve", "Own the device's ports, so that many processes can share them",
                 chosen, serve_ports);
  add_config_option(command);
  command
      .add_option("--cores", options.cores,
                  "Spin on these cores, as in 2,3, with at most one for each port (default: one "
                  "thread, on any core)")
      ->type_name("LIST");
  command.add_option("--group", options.group, "The group whose members may attach")
      ->type_name("NAME");
  command.add_option("--mode", options.mode, "The permissions of the socket (default: 660)")
      ->type_name("OCTAL");
}

}  // namespace mrc::cli
