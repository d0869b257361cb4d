#include "mrc/map/report.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "mrc/shared/html.hpp"

namespace mrc::cli {
namespace {

using mapper::Part;

// The totals over all the probe loops that pass through one switch or link.
struct Reading {
  uint64_t probes = 0;
  uint64_t lost = 0;
  Duration least_rtt = Duration::max();
  const mapper::FabricFinding* finding = nullptr;
};
using Readings = std::map<Part, Reading>;

Readings readings_of(const Map& map) {
  Readings readings;
  for (const auto& sighting : map.survey.loop_results) {
    for (const Part& part : mapper::parts_on(map.survey.plan, sighting)) {
      Reading& reading = readings[part];
      reading.probes += 2 * uint64_t{sighting.tally.pairs};
      reading.lost += sighting.tally.lost_one + 2 * uint64_t{sighting.tally.lost_both};
      reading.least_rtt = std::min(reading.least_rtt, sighting.tally.least_rtt);
    }
  }
  for (const mapper::FabricFinding& finding : map.findings) {
    for (const Part& part : finding.suspects) {
      if (readings[part].finding == nullptr) readings[part].finding = &finding;
    }
  }
  return readings;
}

html::Mark mark_of(const std::string& name, const Reading& reading) {
  std::string tip = fmt::format("{}: {} of the {} probes through it were lost", name, reading.lost,
                                reading.probes);
  if (reading.least_rtt != Duration::max())
    tip += fmt::format("; least RTT {:.1f} µs", to_seconds(reading.least_rtt) * 1e6);
  if (reading.finding == nullptr) return {tip};
  return {fmt::format("{}. It is {}.", tip, to_string(reading.finding->condition)),
          static_cast<size_t>(reading.finding->condition)};
}

// Draws one plane. If the plane has too many links to be legible, only its faulty parts are drawn.
std::string drawing_of(const Map& map, const Readings& readings, path::Plane plane) {
  constexpr ptrdiff_t kMostLinksDrawn = 600;
  const path::Topology& plan = map.survey.plan;
  const auto links = std::ranges::count_if(readings, [&](const auto& entry) {
    return entry.first.node.plane == plane && entry.first.uplink;
  });
  const bool draws_all = links <= kMostLinksDrawn;
  html::Tiers drawing({"NICs", "T0s", "T1s"}, {"dead", "flapping", "lossy"});
  const auto place = [&](path::Node node) {
    uint64_t order = node.index;
    if (node.tier == path::Tier::kHost) order += uint64_t{plan.upper_end({node, 0}).index} << 32;
    const auto reading = readings.find({node});
    const html::Tiers::Place at{static_cast<size_t>(node.tier), order};
    drawing.add_node(at, node.name_in_plane(),
                     reading == readings.end() ? html::Mark{node.name()}
                                               : mark_of(node.name(), reading->second));
    return at;
  };
  bool is_empty = true;
  for (const auto& [part, reading] : readings) {
    if (part.node.plane != plane || (!draws_all && reading.finding == nullptr)) continue;
    is_empty = false;
    const auto lower = place(part.node);
    if (part.uplink)
      drawing.add_link(lower, place(plan.upper_end({part.node, *part.uplink})),
                       mark_of(part.name(plan), reading));
  }
  return fmt::format("<h2>Plane {}</h2><p>{} links were probed{}.</p>{}", plane, links,
                     draws_all ? "" : "; only what is at fault is drawn",
                     is_empty ? "" : drawing.render());
}

}  // namespace

std::string Map::coverage() const {
  std::set<uint32_t> hosts;
  std::set<size_t> links;
  uint64_t probes = 0;
  for (const auto& sighting : survey.loop_results) {
    hosts.insert(sighting.host);
    probes += 2 * uint64_t{sighting.tally.pairs};
    for (const Part& part : mapper::parts_on(survey.plan, sighting)) {
      if (part.uplink) links.insert(survey.plan.number_of({part.node, *part.uplink}));
    }
  }
  return fmt::format("{} {}probes from {} of {} hosts, over {} of {} links", probes,
                     is_simulated ? "simulated " : "", hosts.size(), survey.plan.hosts,
                     links.size(), survey.plan.cables());
}

std::string Map::suspects_of(const mapper::FabricFinding& finding) const {
  std::string text;
  for (const Part& part : finding.suspects)
    text +=
        fmt::format("{}{} ({})", text.empty() ? "" : " or ", part.name(survey.plan), part.kind());
  for (size_t i = 0; i < finding.or_all_of.size(); ++i)
    text += (i == 0 ? ", or else each of " : ", ") + finding.or_all_of[i].name(survey.plan);
  return text;
}

std::string Map::describe(const mapper::FabricFinding& finding) const {
  if (finding.condition == mapper::FabricFinding::Condition::kDead) return suspects_of(finding);
  return fmt::format("{}: {:.2g}% of round trips lost", suspects_of(finding), 100 * finding.loss);
}

std::string Map::page() const {
  std::vector<std::pair<std::string, std::string>> summary{{"Probed", coverage()}};
  for (const mapper::FabricFinding& finding : findings)
    summary.emplace_back(to_string(finding.condition), describe(finding));
  if (findings.empty()) summary.emplace_back("Faults", "none");
  std::string body =
      html::table(summary) + "<p>Point at a switch or a link for its name and its counts.</p>";
  const Readings readings = readings_of(*this);
  for (path::Plane plane = 0; plane < survey.plan.planes; ++plane)
    body += drawing_of(*this, readings, plane);
  return html::page(is_simulated ? "Fabric map (simulated)" : "Fabric map", body);
}

}  // namespace mrc::cli
