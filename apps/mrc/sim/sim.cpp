#include "mrc/sim/sim.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/escape.hpp"
#include "mrc/sim/report.hpp"
#include "sim/roce/model.hpp"
#include "sim/simulation.hpp"

namespace mrc::cli {
namespace {

using sim::Transport;

std::vector<Transport> transports_of(const SimOptions& options) {
  if (options.qps && !options.compare && options.transport != "roce")
    throw Error(EINVAL, "--qps applies to RoCEv2; add --transport roce or --compare");
  if (options.compare) return {Transport::kMrc, Transport::kRoce};
  if (options.baseline) return {Transport::kBaseline};
  return {options.transport == "roce" ? Transport::kRoce : Transport::kMrc};
}

SimResult run(const sim::Scenario& scenario, Transport transport) {
  if (transport == Transport::kRoce) return sim::roce::simulate(scenario);
  sim::Simulation simulation(scenario);
  simulation.run();
  return simulation.result();
}

void print(std::span<const SimResult> results, bool json) {
  const bool compares = results.size() == 2;
  if (json) {
    const SimResult all =
        compares ? SimResult{{"mrc", results[0]}, {"roce", results[1]}} : results[0];
    return fmt::print("{}\n", escape_controls_in_json(
                                  all.dump(-1, ' ', false, SimResult::error_handler_t::replace)));
  }
  fmt::print("{} (simulated)\n", escape_controls(results[0].at("title").get<std::string>()));
  if (!compares) {
    for (const auto& [label, text] : summary_of(results[0]))
      fmt::print("  {:12} {}\n", label, escape_controls(text));
    return;
  }
  const Comparison table = compare(results[0], results[1]);
  for (const auto& [label, mrc, roce] : table.rows)
    fmt::print("  {:20} {:>16} {:>16}\n", label, mrc, roce);
  for (const std::string& note : table.notes) fmt::print("{}\n", escape_controls(note));
}

void check(const SimResult& result) {
  constexpr size_t kMostNamed = 8;
  if (!result.at("data_is_right"))
    throw Error(EIO, "a byte arrived wrong, twice or not at all; please report this");
  std::vector<std::string> failures = failures_of(result);
  if (failures.size() > kMostNamed) {
    failures[kMostNamed] = fmt::format("and {} more failed", failures.size() - kMostNamed);
    failures.resize(kMostNamed + 1);
  }
  if (!failures.empty()) throw Error(EIO, "{}", fmt::join(failures, "\n"));
}

}  // namespace

int simulate(const SimOptions& options) {
  const std::vector<Transport> transports = transports_of(options);
  std::vector<sim::Scenario> scenarios;
  scenarios.reserve(transports.size());
  for (const Transport transport : transports) {
    scenarios.push_back(sim::read_scenario(
        options.file,
        {options.seed, options.scale, options.without_faults, transport, options.qps}));
  }
  if (!options.report.empty() && !std::ofstream(options.report, std::ios::app)) {
    throw Error(EINVAL, "--report: cannot write {}: {}", options.report, errno_text());
  }
  std::vector<SimResult> results;
  results.reserve(transports.size());
  for (size_t i = 0; i < transports.size(); ++i)
    results.push_back(run(scenarios[i], transports[i]));

  print(results, options.json);
  if (!options.report.empty() &&
      !(std::ofstream(options.report) << page_of(results) << std::flush)) {
    throw Error(EIO, "cannot write {}: {}", options.report, errno_text());
  }
  // In a comparison, a QP of RoCE's that fails is a result like any other.
  check(results[0]);
  return 0;
}

}  // namespace mrc::cli
