// The `mrc` command. Each subcommand has a folder of its own, with its flags and its code. The exit
// status is 0 on success, 2 for bad usage or a bad config, and 1 for any other failure.
#include <CLI/CLI.hpp>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "mrc/arguments.hpp"
#include "mrc/commands.hpp"

namespace mrc::cli {
namespace {

CLI::App* add_decode(CLI::App& app, DecodeOptions& options) {
  CLI::App* command =
      app.add_subcommand("decode", "Print the MRC frames of a capture, one line for each");
  command->add_option("file", options.file, "A pcap or pcapng file, or - for standard input")
      ->required();
  command->add_flag("--json", options.json, "Print one JSON object per frame, with every field");
  command->add_option("--udp-port", options.dialect.udp_port,
                      "The UDP destination port of MRC, if it is not 4971 or 4791");
  const auto dscp = [&](const char* name, uint8_t& value, const char* help) {
    command
        ->add_option_function<int>(
            name, [&value](int given) { value = static_cast<uint8_t>(given); }, help)
        ->check(CLI::Range(0, 63))
        ->default_str(std::to_string(value));
  };
  dscp("--dscp-trimmed", options.dialect.dscp_trimmed, "The DSCP of a packet whose payload a switch has trimmed");
  dscp("--dscp-trimmed-last-hop", options.dialect.dscp_trimmed_last_hop,
       "The DSCP of a packet that was trimmed at the last hop");
  return command;
}

CLI::App* add_run(CLI::App& app, RunOptions& options) {
  CLI::App* command = app.add_subcommand("run", "Run a verbs program with mrc0 among its devices");
  static const std::map<std::string, RunRoute> routes{{"auto", RunRoute::kAuto},
                                                      {"preload", RunRoute::kPreload},
                                                      {"standin", RunRoute::kStandin},
                                                      {"provider", RunRoute::kProvider}};
  command
      ->add_option_function<std::string>(
          "--via", [&options](const std::string& name) { options.route = routes.at(name); },
          "How the program loads libmrc: by LD_PRELOAD, as a stand-in for libibverbs, or as a provider plug-in (default: auto, which is preload and standin together)")
      ->check(CLI::IsMember(routes));
  add_config_option(*command);
  command->add_option("--fault", options.faults, "Inject a fault on the program's ports, as in loss=1%; repeatable")
      ->allow_extra_args(false)
      ->type_name("SPEC");
  command->add_option("--pcap", options.pcap, "Record the program's frames; {pid} in the name stands for its process id")
      ->type_name("FILE");
  command->footer("The program and its arguments follow the options.");
  return command;
}

CLI::App* add_init(CLI::App& app, InitOptions& options) {
  CLI::App* command = app.add_subcommand("init", "Write a config file for the given ports");
  command->add_option("port", options.ports, "PCI addresses or interface names, one per plane")
      ->required();
  command->add_option("--address", options.address,
                      "This host's IPv6 or IPv4 address (default: a unique local IPv6 address)");
  command->add_option("--routing", options.routing, "How packets choose their paths: ecmp (default), structured or srv6");
  command->add_option("--mtu", options.mtu, "The network's MTU, if it is less than the ports' MTU");
  command->add_option("--vlan", options.vlan, "Tag frames with this VLAN id");
  command
      ->add_option("-o,--config", options.output,
                   "The file to write, or - to print the config (default: MRC_CONFIG or /etc/mrc/mrc.toml)")
      ->type_name("FILE");
  command->add_flag("--force", options.force, "Replace the file if it exists");
  return command;
}

CLI::App* add_doctor(CLI::App& app, DoctorOptions& options) {
  CLI::App* command =
      app.add_subcommand("doctor", "Check the config, the host and the network; change nothing");
  add_config_option(*command);
  command
      ->add_option("--peer,peer", options.peer,
                   "Probe this address over each plane; the peer's device must be running")
      ->type_name("ADDRESS");
  command
      ->add_option_function<std::string>(
          "--report", [&options](const std::string& path) { options.report = path; },
          "Also write a file for a bug report (default: mrc-report.txt)")
      ->expected(0, 1)
      ->type_name("FILE");
  return command;
}

CLI::App* add_plan(CLI::App& app, PlanOptions& options) {
  CLI::App* command =
      app.add_subcommand("plan", "Size a fabric, write its configs, or trace a path through it");
  command->add_option("fabric", options.file, "The TOML file that describes the fabric")->required();
  command->add_flag("--json", options.json, "Print the summary as JSON");
  CLI::Option* node =
      command->add_option("--node", options.node, "Print this host's config")->type_name("HOST");
  command
      ->add_option("--port", options.ports,
                   "A host's port; give one per plane (default: the file's host_ports, or else the sockets of mrc switch)")
      ->allow_extra_args(false)
      ->type_name("DEVICE");
  CLI::Option* name =
      command
          ->add_option("--switch", options.switch_name, "Print this switch's config, as in p0.t1.3")
          ->excludes(node);
  command
      ->add_option("--format", options.format,
                   "The switches' software, which decides the switch and host configs (default: frr)")
      ->check(CLI::IsMember({"frr", "sonic", "linux"}));
  command->add_option("--interface", options.interface, "The pattern of the switches' port names, as in swp{}");
  command
      ->add_option("--stride", options.stride,
                   "The step between the numbers in port names (default: 1; for SONiC without "
                   "--interface, a port's usual lanes)")
      ->check(CLI::Range(1, 64));
  command
      ->add_option("--buffer-pool", options.buffer_pool,
                   "SONiC's egress pool for the queues that trim (default: egress_lossy_pool)")
      ->type_name("NAME");
  CLI::Option* all = command
                         ->add_option("-o,--out", options.directory,
                                      "Write the config of every host and switch into this directory")
                         ->type_name("DIRECTORY")
                         ->excludes(node, name);
  command
      ->add_option("--path", options.path,
                   "List the nodes on the path of an SRv6 outer address or an entropy value (EV)")
      ->excludes(node, name, all);
  command->add_option("--from", options.from, "The sending host, for --path")->type_name("HOST");
  command->add_option("--to", options.to, "The receiving host, for --path with an EV")->type_name("HOST");
  return command;
}

CLI::App* add_sim(CLI::App& app, SimOptions& options) {
  CLI::App* command = app.add_subcommand("sim", "Simulate a scenario in virtual time");
  command->add_option("scenario", options.file, "The TOML file that describes the scenario")->required();
  command->add_flag("--json", options.json, "Print the whole result as JSON");
  command->add_option("--report", options.report, "Also write an HTML page with charts")
      ->type_name("FILE.html");
  command->add_option("--seed", options.seed, "The random seed, to use in place of the file's seed");
  command->add_option("--scale", options.scale, "Multiply the workloads' sizes by this factor")
      ->check(CLI::Range(1e-9, 1e3));
  command->add_flag("--no-faults", options.without_faults, "Leave out the scenario's faults");
  command->add_flag("--baseline", options.baseline, "Keep each QP on one ECMP path, as RoCE does");
  return command;
}

CLI::App* add_switch(CLI::App& app, SwitchOptions& options) {
  CLI::App* command = app.add_subcommand(
      "switch", "Emulate a fabric between real endpoints, and read faults from standard input");
  command->add_option("fabric", options.file, "The TOML file that describes the fabric")->required();
  command->add_option("--hosts", options.hosts, "The hosts that get ports on the switch, as in 0,4 (default: all)")
      ->delimiter(',')
      ->allow_extra_args(false);
  command
      ->add_option("--port", options.ports, "Attach a host through this device in place of memif, as in p0.h4=eth1; repeatable")
      ->allow_extra_args(false);
  return command;
}

// Where the program of `mrc run` starts. All from there on is its own, whatever it looks like.
int end_of_our_arguments(int argc, char** argv) {
  if (argc < 2 || std::string_view(argv[1]) != "run") return argc;
  int next = 2;
  while (next < argc && argv[next][0] == '-') {
    const std::string_view option = argv[next++];
    if (option == "--") break;
    if (option == "--via" || option == "--config" || option == "--fault" || option == "--pcap")
      ++next;
  }
  return std::min(next, argc);
}

int dispatch(int argc, char** argv) {
  CLI::App app("Tools for an MRC device and its fabric.", "mrc");
  app.set_version_flag("-V,--version", MRC_VERSION);
  DecodeOptions decode_options;
  const CLI::App* decode_command = add_decode(app, decode_options);
  RunOptions run_options;
  const CLI::App* run_command = add_run(app, run_options);

  InitOptions init_options;
  const CLI::App* init_command = add_init(app, init_options);
  DoctorOptions doctor_options;
  const CLI::App* doctor_command = add_doctor(app, doctor_options);

  PlanOptions plan_options;
  const CLI::App* plan_command = add_plan(app, plan_options);
  SimOptions sim_options;
  const CLI::App* sim_command = add_sim(app, sim_options);
  SwitchOptions switch_options;
  const CLI::App* switch_command = add_switch(app, switch_options);
  std::function<int()> operation;
  add_operations(app, operation);

  const int ours = end_of_our_arguments(argc, argv);
  run_options.command.assign(argv + ours, argv + argc);
  try {
    app.parse(ours > 2 && std::string_view(argv[ours - 1]) == "--" ? ours - 1 : ours, argv);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    throw Error(EINVAL, "{}; see --help", error.what());
  }
  if (operation) return operation();
  if (decode_command->parsed()) return decode(decode_options);
  if (init_command->parsed()) return init(init_options);
  if (doctor_command->parsed()) return doctor(doctor_options);
  if (plan_command->parsed()) return plan(plan_options);
  if (sim_command->parsed()) return simulate(sim_options);
  if (switch_command->parsed()) return run_switch(switch_options);
  if (run_command->parsed()) return run(run_options);
  throw Error(EINVAL, "name a subcommand; see --help");
}

}  // namespace
}  // namespace mrc::cli

int main(int argc, char** argv) {
  try {
    return mrc::cli::dispatch(argc, argv);
  } catch (const mrc::Error& error) {
    std::fprintf(stderr, "mrc: %s\n", error.what());
    return error.code() == EINVAL ? 2 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "mrc: %s\n", error.what());
    return 1;
  }
}
