// The command line of `mrc sim`.
#include "mrc/shared/arguments.hpp"
#include "mrc/sim/sim.hpp"

namespace mrc::cli {

void add_sim(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_action(app, "sim", "Simulate a scenario in virtual time", chosen, simulate);
  command.add_option("scenario", options.file, "The TOML file that describes the scenario")
      ->required();
  command.add_flag("--json", options.json, "Print the whole result as JSON");
  command.add_option("--report", options.report, "Also write an HTML page with charts")
      ->type_name("FILE.html");
  command.add_option("--seed", options.seed, "The random seed, to use in place of the file's seed");
  command.add_option("--scale", options.scale, "Multiply the workloads' sizes by this factor")
      ->check(CLI::Range(1e-9, 1e3));
  command.add_flag("--no-faults", options.without_faults, "Leave out the scenario's faults");
  command.add_flag("--baseline", options.baseline, "Keep each QP on one ECMP path, as RoCE does");
}

}  // namespace mrc::cli
