// The command line of `mrc plan`.
#include "mrc/plan/plan.hpp"
#include "mrc/shared/arguments.hpp"

namespace mrc::cli {

void add_plan(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_action(
      app, "plan", "Size a fabric, write its configs, or trace a path through it", chosen, plan);
  command.add_option("fabric", options.file, "The TOML file that describes the fabric")->required();
  command.add_flag("--json", options.json, "Print the summary as JSON");
  CLI::Option* node =
      command.add_option("--node", options.node, "Print this host's config")->type_name("HOST");
  command
      .add_option("--port", options.ports,
                  "A host's port; give one per plane (default: the file's host_ports, or else the "
                  "sockets of mrc switch)")
      ->allow_extra_args(false)
      ->type_name("DEVICE");
  CLI::Option* name =
      command
          .add_option("--switch", options.switch_name, "Print this switch's config, as in p0.t1.3")
          ->excludes(node);
  command
      .add_option(
          "--format", options.format,
          "The switches' software, which decides the switch and host configs (default: frr)")
      ->check(CLI::IsMember({"frr", "sonic", "linux"}));
  command.add_option("--interface", options.interface,
                     "The pattern of the switches' port names, as in swp{}");
  command
      .add_option("--stride", options.stride,
                  "The step between the numbers in port names (default: 1; for SONiC without "
                  "--interface, a port's usual lanes)")
      ->check(CLI::Range(1, 64));
  command
      .add_option("--buffer-pool", options.buffer_pool,
                  "SONiC's egress pool for the queues that trim (default: egress_lossy_pool)")
      ->type_name("NAME");
  CLI::Option* all =
      command
          .add_option("-o,--out", options.directory,
                      "Write the config of every host and switch into this directory")
          ->type_name("DIRECTORY")
          ->excludes(node, name);
  command
      .add_option("--path", options.path,
                  "List the nodes on the path of an SRv6 outer address or an entropy value (EV)")
      ->excludes(node, name, all);
  command.add_option("--from", options.from, "The sending host, for --path")->type_name("HOST");
  command.add_option("--to", options.to, "The receiving host, for --path with an EV")
      ->type_name("HOST");
}

}  // namespace mrc::cli
