// The command line of `mrc sim`.
#include "mrc/shared/arguments.hpp"
#include "mrc/sim/sim.hpp"
#include "sim/scenario.hpp"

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
  CLI::Option* transport =
      command
          .add_option(
              "--transport", options.transport,
              "The transport to run: mrc (default), or a model of RoCEv2 with the same capacity")
          ->transform(CLI::IsMember({"mrc", "roce"}, CLI::ignore_case));
  CLI::Option* compare =
      command.add_flag("--compare", options.compare, "Run MRC and RoCEv2, and print one table")
          ->excludes(transport);
  command.add_option("--qps", options.qps, "The QPs over which RoCEv2 stripes each flow")
      ->check(CLI::Range(1U, sim::kMostRoceQps));
  command
      .add_flag("--baseline", options.baseline,
                "Run MRC with one ECMP path per QP, on one plane of the summed speed. It still "
                "resends selectively, so it is not RoCE; see --compare")
      ->excludes(transport, compare);
}

}  // namespace mrc::cli
