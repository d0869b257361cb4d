// The command line of `mrc plan`.
#include "mrc/plan/plan.hpp"
#include "mrc/shared/arguments.hpp"

namespace mrc::cli {
namespace {

CLI::Option* add_rate(CLI::App& command, const char* name, double& rate, const char* help) {
  const auto take = [&rate, name](const std::string& text) {
    rate = config::parse_rate(text).value_or(0);
    if (rate < 1e9) {
      throw Error(EINVAL, "{}: '{}' is not a rate in bits of at least 1G, such as 400G or 51.2T",
                  name, text);
    }
  };
  return command.add_option_function<std::string>(name, take, help)->type_name("RATE");
}

}  // namespace

void add_plan(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_action(
      app, "plan", "Choose or size a fabric, write its configs, or trace a path through it", chosen,
      plan);
  CLI::Option* file =
      command.add_option("fabric", options.file, "The TOML file that describes the fabric");
  command.add_flag("--json", options.json, "Print the summary or the designs as JSON");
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
  CLI::Option* trace =
      command
          .add_option(
              "--path", options.path,
              "List the nodes on the path of an SRv6 outer address or an entropy value (EV)")
          ->excludes(node, name, all);
  command.add_option("--from", options.from, "The sending host, for --path")->type_name("HOST");
  command.add_option("--to", options.to, "The receiving host, for --path with an EV")
      ->type_name("HOST");

  CLI::Option* hosts =
      command
          .add_option("--hosts", options.needs.hosts,
                      "List the designs for this many NICs, in place of reading a file")
          ->check(CLI::Range(2, 1 << 30))
          ->excludes(file, node, name, all, trace);
  hosts->needs(add_rate(command, "--bandwidth", options.needs.host_bandwidth,
                        "A NIC's bandwidth over all its ports, as in 400G")
                   ->needs(hosts),
               add_rate(command, "--switch-capacity", options.needs.switch_capacity,
                        "A switch's bandwidth over all its ports, as in 51.2T")
                   ->needs(hosts));
  command.add_option("--rails", options.needs.rails, "The NICs in a server (default: 8)")
      ->check(CLI::Range(1, 1024))
      ->needs(hosts);
}

}  // namespace mrc::cli
