// The command line of `mrc report`.
#include "mrc/report/report.hpp"
#include "mrc/shared/arguments.hpp"

namespace mrc::cli {

void add_report(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_action(app, "report", "Turn the JSON of the perf tools into a page with charts", chosen,
                 make_report);
  command.add_option("files", options.files, "Files that --out_json wrote, ours or perftest's")
      ->required();
  command.add_option("-o,--output", options.output, "The page to write (default: report.html)")
      ->type_name("FILE.html");
  command.add_option("--title", options.title, "The page's heading")->type_name("TEXT");
}

}  // namespace mrc::cli
