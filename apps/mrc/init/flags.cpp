// The command line of `mrc init`.
#include "mrc/init/init.hpp"
#include "mrc/shared/arguments.hpp"

namespace mrc::cli {

void add_init(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_action(app, "init", "Write a config file for the given ports", chosen, init);
  command.add_option("port", options.ports, "PCI addresses or interface names, one per plane")
      ->required();
  command.add_option("--address", options.address,
                     "This host's IPv6 or IPv4 address (default: a unique local IPv6 address)");
  command.add_option("--routing", options.routing,
                     "How packets choose their paths: ecmp (default), structured or srv6");
  command.add_option("--mtu", options.mtu, "The network's MTU, if it is less than the ports' MTU");
  command.add_option("--vlan", options.vlan, "Tag frames with this VLAN id");
  command
      .add_option(
          "-o,--config", options.output,
          "The file to write, or - to print the config (default: MRC_CONFIG or /etc/mrc/mrc.toml)")
      ->type_name("FILE");
  command.add_flag("--force", options.force, "Replace the file if it exists");
}

}  // namespace mrc::cli
