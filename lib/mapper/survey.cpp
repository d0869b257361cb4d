#include "mapper/survey.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace mrc::control {
namespace {

Json encode(const path::Topology& plan) {
  return {{"planes", plan.planes},
          {"hosts", plan.hosts},
          {"rails", plan.rails},
          {"hosts_per_t0", plan.hosts_per_t0},
          {"t0s_per_pod", plan.t0s_per_pod},
          {"pods", plan.pods},
          {"t1s", plan.clos.t1s},
          {"t2s", plan.clos.t2s}};
}

uint32_t count_at(const Json& object, const char* key, uint32_t least, uint32_t most) {
  const Json& value = object.at(key);
  if (!value.is_number_integer() || value < least || value > most)
    throw Error(EINVAL, "'{}' must be a whole number from {} to {}", key, least, most);
  return value;
}

path::Topology decode_plan(const Json& from) {
  constexpr uint32_t kMost = path::Usid::kIndexes;
  path::Topology plan;
  plan.planes = static_cast<path::Plane>(count_at(from, "planes", 1, path::kMaxPlanes));
  plan.hosts_per_t0 = count_at(from, "hosts_per_t0", 1, kMost);
  plan.t0s_per_pod = count_at(from, "t0s_per_pod", 1, kMost);
  plan.pods = count_at(from, "pods", 1, kMost);
  plan.rails = count_at(from, "rails", 1, plan.count(path::Tier::kT0));
  plan.hosts = count_at(from, "hosts", 1,
                        plan.count(path::Tier::kT0) / plan.rails * plan.rails * plan.hosts_per_t0);
  plan.clos.t1s = static_cast<uint16_t>(count_at(from, "t1s", 0, kMost));
  plan.clos.t2s = static_cast<uint16_t>(count_at(from, "t2s", 0, kMost));
  return plan;
}

}  // namespace

Survey Survey::of(const path::Topology& plan, const wire::IpAddress& address,
                  const transport::LoopProber& prober) {
  Survey survey{plan};
  const uint32_t host = *plan.host_at(path::Location::of(address));
  for (size_t i = 0; i < prober.loops().size(); ++i)
    survey.loop_results.push_back({host, prober.loops()[i], prober.tallies()[i]});
  return survey;
}

bool Survey::is_of(const path::Topology& fabric) const { return encode(plan) == encode(fabric); }

void Survey::merge(const Survey& other) {
  if (loop_results.empty()) plan = other.plan;
  if (!is_of(other.plan))
    throw Error(EINVAL, "these results are of another fabric than the earlier results");
  loop_results.insert(loop_results.end(), other.loop_results.begin(), other.loop_results.end());
}

const path::Topology& plan_in(const config::DeviceConfig& config) {
  if (config.plan) return *config.plan;
  throw Error(EINVAL,
              "the map needs an SRv6 fabric with a plan; write the config file with `mrc plan "
              "FABRIC --node HOST`");
}

Json encode(const Survey& survey) {
  Json loops = Json::array();
  for (const auto& [host, loop, tally] : survey.loop_results) {
    loops.push_back(
        {{"host", host},
         {"plane", loop.plane},
         {"uplink", loop.t1 ? Json(*loop.t1) : Json()},
         {"pairs", tally.pairs},
         {"halved", tally.lost_one},
         {"vanished", tally.lost_both},
         {"outage", tally.outage},
         {"longest_outage", tally.longest_outage},
         {"least_rtt_ns",
          tally.least_rtt == Duration::max() ? Json() : Json(tally.least_rtt.count())}});
  }
  return {{"format", kSurveyFormat}, {"fabric", encode(survey.plan)}, {"loops", std::move(loops)}};
}

Survey decode_survey(const Json& document) {
  if (document.at("format") != kSurveyFormat)
    throw Error(EINVAL, "the results are not in format {}; upgrade mrc", kSurveyFormat);
  Survey survey{decode_plan(document.at("fabric"))};
  for (const Json& each : document.at("loops")) {
    auto& [host, loop, tally] = survey.loop_results.emplace_back();
    host = count_at(each, "host", 0, survey.plan.hosts - 1);
    loop.plane = static_cast<path::Plane>(count_at(each, "plane", 0, survey.plan.planes - 1));
    if (!each.at("uplink").is_null())
      loop.t1 = count_at(each, "uplink", survey.plan.clos.t1s == 0 ? 1 : 0,
                         std::max(survey.plan.clos.t1s - 1, 0));
    tally.pairs = count_at(each, "pairs", 0, UINT32_MAX);
    tally.lost_both = count_at(each, "vanished", 0, tally.pairs);
    tally.lost_one = count_at(each, "halved", 0, tally.pairs - tally.lost_both);
    tally.outage = count_at(each, "outage", 0, tally.lost_both);
    tally.longest_outage = count_at(each, "longest_outage", 0, tally.lost_both);
    if (!each.at("least_rtt_ns").is_null())
      tally.least_rtt = Duration(each.at("least_rtt_ns").get<int64_t>());
  }
  return survey;
}

}  // namespace mrc::control
