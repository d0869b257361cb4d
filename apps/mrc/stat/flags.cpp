// The command line of `mrc stat`.
#include "mrc/shared/arguments.hpp"
#include "mrc/stat/stat.hpp"

namespace mrc::cli {

void add_stat(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_action(app, "stat", "Show the counters of running processes", chosen, show_status);
  add_config_option(command)->each(
      [&named = options.names_device](const std::string&) { named = true; });
  command.add_flag("-w,--watch", options.watch, "Refresh the counters until interrupted");
  add_time(command, "-i,--interval", options.interval,
           "The time over which rates are measured (default: 1s)");
  CLI::Option* json =
      command.add_flag("--json", options.json, "Print each sample as one line of JSON");
  command.add_flag("--prometheus", options.prometheus, "Print Prometheus metrics")->excludes(json);
  command
      .add_option("-o,--output", options.output,
                  "Write each sample to this file, and replace the file atomically")
      ->type_name("FILE");
  command.add_flag("--evs", options.evs,
                   "List every entropy value (EV), and not only those in trouble");
  command.add_option("--qps", options.most_qps, "List this many of the busiest QPs (default: 16)");
  command.add_option("--pid", options.process, "Show only this process, whichever device it uses");
  command.add_flag("--all", options.all_devices, "Show the processes of every device");
}

}  // namespace mrc::cli
