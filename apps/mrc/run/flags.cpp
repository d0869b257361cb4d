// The command line of `mrc run`.
#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "mrc/run/run.hpp"
#include "mrc/shared/arguments.hpp"

namespace mrc::cli {

void add_run(CLI::App& app, Action& chosen, std::vector<std::string> program) {
  const auto [command, options] =
      add_action(app, "run", "Run a verbs program with mrc0 among its devices", chosen, run);
  options.command = std::move(program);
  static const std::map<std::string, RunRoute> routes{{"auto", RunRoute::kAuto},
                                                      {"preload", RunRoute::kPreload},
                                                      {"standin", RunRoute::kStandin},
                                                      {"provider", RunRoute::kProvider}};
  command
      .add_option_function<std::string>(
          "--via", [&route = options.route](const std::string& name) { route = routes.at(name); },
          "How the program loads libmrc: by LD_PRELOAD, as a stand-in for libibverbs, or as a "
          "provider plug-in (default: auto, which is preload and standin together)")
      ->check(CLI::IsMember({"auto", "preload", "provider", "standin"}));
  add_config_option(command);
  command
      .add_option("--fault", options.faults,
                  "Inject a fault on the program's ports, as in loss=1%; repeatable")
      ->allow_extra_args(false)
      ->type_name("SPEC");
  command
      .add_option("--pcap", options.pcap,
                  "Record the program's frames; {pid} in the name stands for its process id")
      ->type_name("FILE");
  command.add_flag_function(
      "--rdma-cm,!--no-rdma-cm", [&on = options.rdma_cm](int64_t count) { on = count > 0; },
      "Connect librdmacm to mrc0 in place of the kernel (default: if the host has no other RDMA "
      "device)");
  command.add_flag_function(
      "--variables,!--no-variables", [&on = options.variables](int64_t count) { on = count > 0; },
      "Set the variables that make MPI, UCX, libfabric and NCCL choose mrc0 (default: if the host "
      "has no other RDMA device)");
  command.footer("The program and its arguments follow the options.");
}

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

}  // namespace mrc::cli
