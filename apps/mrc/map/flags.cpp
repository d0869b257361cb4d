// The command line of `mrc map`.
#include "mrc/map/map.hpp"
#include "mrc/shared/arguments.hpp"

namespace mrc::cli {

void add_map(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_action(
      app, "map", "Probe the fabric, and name the faulty links and switches", chosen, map_fabric);
  add_config_option(command);
  add_time(command, "-D,--duration", options.duration, "Probe for this time (default: 2s)");
  add_time(command, "--patience", options.timeout,
           "The time after which a probe counts as lost (default: 250ms)");
  CLI::Option* follow = command.add_flag("-f,--follow", options.follow,
                                         "Keep probing, and print each change in the findings");
  command.add_flag("--all", options.every_t1,
                   "Probe every second-tier switch (T1), and not just this node's share");
  command.add_flag("--json", options.json,
                   "Print the findings and the counts, as --merge reads them");
  CLI::Option* merge =
      command
          .add_option("--merge", options.merged,
                      "Diagnose from these files of mrc map --json, and send no probes")
          ->type_name("FILE")
          ->excludes(follow);
  CLI::Option* simulate = command
                              .add_option("--simulate", options.simulated,
                                          "Probe a simulation of this fabric and its faults")
                              ->type_name("FABRIC")
                              ->excludes(follow, merge);
  command
      .add_flag("--deny", options.deny,
                "Keep this device's traffic off the faulty links and switches")
      ->excludes(simulate);
  command.add_option("--report", options.report, "Also write an HTML page that draws the fabric")
      ->type_name("FILE.html");
}

}  // namespace mrc::cli
