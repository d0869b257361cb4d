#include "mrc/sim/sim.hpp"

#include <nlohmann/json.hpp>

#include <fstream>
#include <string>

#include "base/error.hpp"
#include "base/escape.hpp"
#include "mrc/sim/report.hpp"
#include "sim/simulation.hpp"

namespace mrc::cli {

int simulate(const SimOptions& options) {
  const sim::Scenario scenario = sim::read_scenario(
      options.file, {options.seed, options.scale, options.without_faults, options.baseline});
  if (!options.report.empty() && !std::ofstream(options.report, std::ios::app)) {
    throw Error(EINVAL, "--report: cannot write {}: {}", options.report, errno_text());
  }
  sim::Simulation simulation(scenario);
  simulation.run();
  const SimResult result = simulation.result();

  if (options.json) {
    fmt::print("{}\n", escape_controls_in_json(
                           result.dump(-1, ' ', false, SimResult::error_handler_t::replace)));
  } else {
    fmt::print("{} (simulated)\n", escape_controls(scenario.title));
    for (const auto& [label, text] : summary_of(result))
      fmt::print("  {:12} {}\n", label, escape_controls(text));
  }
  if (!options.report.empty() &&
      !(std::ofstream(options.report) << page_of(result) << std::flush)) {
    throw Error(EIO, "cannot write {}: {}", options.report, errno_text());
  }
  for (const SimResult& flow : result.at("flows")) {
    if (!flow.contains("failure")) continue;
    throw Error(EIO, "the QP from host {} to host {} failed: {}", flow.at("from").dump(),
                flow.at("to").dump(), flow.at("failure").get<std::string>());
  }
  if (!result.at("data_is_right"))
    throw Error(EIO, "a byte arrived wrong, twice or not at all; please report this");
  return 0;
}

}  // namespace mrc::cli
