// A survey holds the counts of the probes on each loop. It comes from this node's prober, from
// files (--merge) or from the simulator (--simulate).
#include "mrc/map/map.hpp"

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <utility>

#include "base/error.hpp"
#include "base/units.hpp"
#include "common/output.hpp"
#include "common/stop_signal.hpp"
#include "control/client/controller.hpp"
#include "control/model/policy.hpp"
#include "mrc/map/report.hpp"
#include "mrc/shared/other_devices.hpp"
#include "mrc/shared/port_owner.hpp"
#include "sim/simulation.hpp"

namespace mrc::cli {
namespace {

using control::Json;
using control::Survey;

// Probes are sent in pairs, and a loop with fewer pairs than this cannot be judged.
constexpr uint32_t kLeastPairs = 3;

// Drives this node's loop prober, which runs in whichever process has the ports. The probing stops
// when this object is destroyed.
class Agent {
 public:
  explicit Agent(const MapOptions& options) : timeout_(options.timeout) {
    const auto target = control::Target::current();
    control::plan_in(target.config);
    if (timeout_ > control::kLongestTimeout * transport::LoopProber::kInterval)
      throw Error(EINVAL, "--patience may be {}ms at most", control::kLongestTimeout);
    owner_.emplace(target);
    owner_->call({{"do", "start-map"},
                  {"every_t1", options.every_t1},
                  {"patience", timeout_ / transport::LoopProber::kInterval}},
                 control::kLongestLinkWait + control::kTimeout);
  }

  // Waits for `duration`, and returns the counts of the probes that came back or timed out since
  // the last call. Returns nothing if a stop signal came.
  std::optional<Survey> survey(Duration duration) {
    constexpr Duration kLongestPause = 10s;
    constexpr Duration kLookAgain = 50ms;
    // A busy host or a full port delays rounds of probes, so ask for only half of those that are
    // due.
    const Json take{
        {"do", "take-map"},
        {"least_pairs",
         std::max<int64_t>(duration / transport::LoopProber::kInterval / 2, kLeastPairs)}};
    const Duration wait = duration + std::exchange(timeout_, 0ns);
    try {
      for (Duration left = wait; left > 0ns; left -= kLongestPause) {
        if (!sleep_unless_stopped(std::min(left, kLongestPause))) return std::nullopt;
        owner_->call({{"do", "identify"}});  // The control server hangs up on a silent client.
      }
      for (Duration late{}; late < wait + kLongestPause; late += kLookAgain) {
        if (const Json taken = owner_->call(take); !taken.empty())
          return control::decode_survey(taken);
        if (!sleep_unless_stopped(kLookAgain)) return std::nullopt;
      }
      throw Error(EIO,
                  "the probes hardly leave this host, because a port is stuck or the host is too "
                  "busy; see mrc stat");
    } catch (const Error& error) {
      if (error.code() != ECONNRESET) throw;
      throw Error(EIO, "process {}, which sent the probes, has ended; run mrc map again",
                  owner_->process());
    }
  }

 private:
  Duration timeout_;  // The first survey waits this much longer, so that its probes can time out.
  std::optional<PortOwner> owner_;
};

// A file may hold several surveys, one to a line.
Survey merged_survey(const std::vector<std::string>& paths) {
  Survey all;
  for (const std::string& path : paths) {
    std::ifstream file(path);
    if (!file) throw Error(EINVAL, "cannot read {}: {}", path, errno_text());
    try {
      const size_t before = all.loop_results.size();
      for (std::string line; std::getline(file, line);) {
        if (!config::trimmed(line).empty())
          all.merge(control::decode_survey(control::parse_document(line)));
      }
      if (all.loop_results.size() == before) throw Error(EINVAL, "the file has no probes");
    } catch (const std::exception& cause) {
      throw Error(EINVAL, "cannot merge {}: {}; it must be as `mrc map --json` printed it", path,
                  cause.what());
    }
  }
  return all;
}

Survey simulated_survey(const MapOptions& options) {
  constexpr uint32_t kMostHosts = 1024;
  const fabric::FabricFile file(options.simulated);
  if (file.fabric.topology.hosts > kMostHosts ||
      file.fabric.routing.mode != path::RoutingMode::kSrv6)
    throw Error(EINVAL, "--simulate takes an SRv6 fabric of up to {} hosts", kMostHosts);
  const sim::Scenario scenario =
      sim::mapping_scenario(file.fabric, file.faults(), options.duration);
  sim::Simulation simulation(scenario);
  simulation.run();
  return simulation.survey();
}

Json encode(const Map& map) {
  const auto names_of = [&](const std::vector<mapper::Part>& parts) {
    Json names = Json::array();
    for (const mapper::Part& part : parts) names.push_back(part.name(map.survey.plan));
    return names;
  };
  Json findings = Json::array();
  for (const mapper::FabricFinding& finding : map.findings) {
    findings.push_back({{"condition", to_string(finding.condition)},
                        {"suspects", names_of(finding.suspects)},
                        {"or_all_of", names_of(finding.or_all_of)},
                        {"loss", finding.loss}});
  }
  Json document{{"findings", findings}, {"simulated", map.is_simulated}};
  document.update(control::encode(map.survey));
  return document;
}

// Denies the faulty parts on this device. Where the probes cannot tell several suspects apart, it
// denies the first, which is the smallest part that explains the loss.
void deny_faults(const Map& map, const control::Target& target) {
  if (!map.survey.is_of(control::plan_in(target.config)))
    throw Error(EINVAL,
                "--deny: these results are of another fabric than this device's; use results from "
                "its own fabric");
  const control::State stored = stored_state(target);
  std::vector<std::string> names;
  for (const mapper::FabricFinding& finding : map.findings) {
    std::string name = finding.suspects[0].name(map.survey.plan);
    if (!stored.denied.contains(name)) names.push_back(std::move(name));
  }
  if (names.empty()) return;
  std::string done;
  change_state(target, [&](control::State& state) {
    for (const std::string& name : names) {
      set_denied(state, target, name, true);
      const bool is_last = !leaves_a_plane(state, target.config);
      if (is_last) set_denied(state, target, name, false);
      done += name + (is_last ? " is not denied, as that would leave no plane\n"
                              : " is denied until `mrc ctl allow`\n");
    }
  });
  fmt::print(stderr, "{}", done);
}

class Reporter {
 public:
  explicit Reporter(const MapOptions& options) : options_(options) {
    if (options.deny) denying_on_.emplace(control::Target::current()).check_authority(getpid());
  }

  // Prints the survey's findings, and acts on them. Returns true if there is no fault.
  bool report(Survey survey) {
    if (std::ranges::any_of(survey.loop_results,
                            [](const auto& each) { return each.tally.pairs < kLeastPairs; }))
      throw Error(EIO, "too few probes were judged to tell anything; give a longer --duration");
    Map map{.survey = std::move(survey), .is_simulated = !options_.simulated.empty()};
    map.findings = mapper::diagnose(map.survey);
    if (options_.json) {
      fmt::print("{}\n", control::text_of(encode(map)));
    } else {
      print_if_changed(map);
    }
    flush_output();
    if (!options_.report.empty()) replace_output_file(options_.report, map.page());
    if (denying_on_) deny_faults(map, *denying_on_);
    return map.findings.empty();
  }

 private:
  void print_if_changed(const Map& map) {
    std::string gist;
    for (const mapper::FabricFinding& finding : map.findings)
      gist += to_string(finding.condition) + map.suspects_of(finding);
    if (std::exchange(last_gist_, gist) == gist) return;
    fmt::print("{}{}\n",
               options_.follow ? fmt::format("{:%FT%TZ}  ", fmt::gmtime(std::time(nullptr))) : "",
               map.coverage());
    for (const mapper::FabricFinding& finding : map.findings)
      fmt::print("  {:9} {}\n", to_string(finding.condition), map.describe(finding));
    if (map.findings.empty()) fmt::print("  no fault\n");
  }

  const MapOptions& options_;
  std::optional<control::Target> denying_on_;
  std::optional<std::string> last_gist_;
};

}  // namespace

int map_fabric(const MapOptions& options) {
  if (options.deny || (options.merged.empty() && options.simulated.empty()))
    mention_other_devices();
  Reporter reporter(options);
  if (!options.merged.empty()) return reporter.report(merged_survey(options.merged)) ? 0 : 1;
  if (!options.simulated.empty()) return reporter.report(simulated_survey(options)) ? 0 : 1;

  catch_stop_signals();
  Agent agent(options);
  while (auto survey = agent.survey(options.duration)) {
    const bool is_sound = reporter.report(std::move(*survey));
    if (!options.follow) return is_sound ? 0 : 1;
  }
  if (!options.follow) throw Error(EINTR, "interrupted");
  return 0;
}

}  // namespace mrc::cli
