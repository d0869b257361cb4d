// Describes a finished simulation as JSON. Times are in microseconds, and rates are in Gb/s of
// payload.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/checked_json.hpp"
#include "base/error.hpp"
#include "sim/simulation.hpp"

namespace mrc::sim {
namespace {

using Document = OrderedJson;

double microseconds(Duration time) { return static_cast<double>(time.count()) / 1e3; }

// Returns the rate in each interval but the last, which is incomplete.
Document gigabits(Series& series, Duration end) {
  series.extend_to(end);
  Document rates = Document::array();
  for (size_t i = 0; i + 1 < series.bytes().size(); ++i) {
    rates.push_back(std::round(static_cast<double>(series.bytes()[i]) * 8e3 /
                               static_cast<double>(series.interval().count())) /
                    1e3);
  }
  return rates;
}

Document describe_faults(const std::vector<fabric::Fault>& faults) {
  Document list = Document::array();
  for (const fabric::Fault& fault : faults) {
    list.push_back({{"what", fault.describe()},
                    {"at_us", microseconds(fault.at)},
                    {"until_us", fault.until ? Document(microseconds(*fault.until)) : Document()}});
  }
  return list;
}

}  // namespace

Document Simulation::describe_flows() {
  Document list = Document::array();
  for (Flow& flow : flows_) {
    const FlowPlan& plan = flow.plan();
    Document& entry = list.emplace_back(
        Document{{"from", plan.from},
                 {"to", plan.to},
                 {"bytes", flow.bytes_placed()},
                 {"completion_us", flow.finished_at()
                                       ? Document(microseconds(*flow.finished_at() - plan.start))
                                       : Document()}});
    if (flow.failure() != nullptr) entry["failure"] = flow.failure();
    if (flow.series()) entry["gbps"] = gigabits(*flow.series(), flow_state_.now);
  }
  return list;
}

Document Simulation::describe_links() const {
  const fabric::Topology& topology = scenario_.fabric.topology;
  const double capacity =
      scenario_.fabric.bits_per_second / 8 * to_seconds(std::max(flow_state_.now, 1ns));
  Document list = Document::array();
  for (size_t link = 0; link < 2 * topology.cables(); ++link) {
    const bool downwards = link % 2 == 1;
    const fabric::Network::Load& load = network_.load(link / 2, downwards);
    if (load.bytes == 0) continue;
    Document& entry = list.emplace_back(
        Document{{"link", topology.name(topology.cable(link / 2))},
                 {"direction", downwards ? "down" : "up"},
                 {"load", std::round(static_cast<double>(load.bytes) / capacity * 1e4) / 1e4},
                 {"data_packets", load.data_packets},
                 {"marked", load.marked},
                 {"trimmed", load.trimmed},
                 {"dropped", load.dropped},
                 {"lost", load.lost}});
    if (!packets_at_half_time_.empty())
      entry["data_packets_in_second_half"] = load.data_packets - packets_at_half_time_[link];
  }
  return list;
}

Document Simulation::describe_hosts() const {
  using transport::Counters;
  const auto sum = [&](auto value_of) {
    uint64_t total = 0;
    for (const HostSlot& slot : slots_)
      total += slot.host ? std::invoke(value_of, slot.host->engine().counters()) : 0;
    return total;
  };
  Document totals{{"packets_sent", sum([](const Counters& of) {
                     return of.total(&transport::PlaneCounters::packets_sent);
                   })}};
  for (const auto& [name, member] : {std::pair{"packets_resent", &Counters::packets_resent},
                                     {"probes_sent", &Counters::probes_sent},
                                     {"nacks_received", &Counters::nacks_received},
                                     {"ecn_echoes", &Counters::ecn_echoes},
                                     {"penalties_sent", &Counters::penalties_sent},
                                     {"evs_suspected", &Counters::evs_suspected},
                                     {"evs_retired", &Counters::evs_retired},
                                     {"evs_restored", &Counters::evs_restored},
                                     {"timeouts", &Counters::timeouts},
                                     {"qp_errors", &Counters::qp_errors}}) {
    totals[name] = sum(member);
  }
  totals["duplicates"] =
      sum([](const Counters& of) { return of.dropped(transport::Drop::kDuplicate); });
  uint64_t ring_drops = 0;
  for (const HostSlot& slot : slots_) ring_drops += slot.host ? slot.host->ring_drops() : 0;
  totals["ring_drops"] = ring_drops;
  for (path::Plane plane = 0; plane < scenario_.fabric.topology.planes; ++plane) {
    totals["planes"].push_back(
        {{"packets_sent", sum([=](const Counters& of) { return of.planes[plane].packets_sent; })},
         {"times_avoided",
          sum([=](const Counters& of) { return of.planes[plane].times_avoided; })}});
  }
  return totals;
}

Document Simulation::result() {
  const fabric::Fabric& fabric = scenario_.fabric;
  uint64_t bytes = 0;
  for (const Flow& flow : flows_) bytes += flow.bytes_placed();
  Document dead_evs = Document::array();
  for (const auto& [key, history] : watch_.histories()) {
    Document& entry = dead_evs.emplace_back(
        Document{{"sender", wire::IpAddress{std::get<0>(key)}.to_string()},
                 {"ev", fmt::format("{:#010x}", std::get<2>(key))},
                 {"first_loss_us", microseconds(history.first_loss - kOrigin)},
                 {"last_use_us", microseconds(history.last_use - kOrigin)},
                 {"returns_us", Document::array()}});
    for (const Instant time : history.returns)
      entry["returns_us"].push_back(microseconds(time - kOrigin));
  }
  const Document goodput = gigabits(flow_state_.goodput, flow_state_.now);
  return {{"title", scenario_.title},
          {"context", scenario_.context},
          {"simulated", true},
          {"seed", scenario_.seed},
          {"fabric",
           {{"hosts", fabric.topology.hosts},
            {"planes", fabric.topology.planes},
            {"routing", path::to_string(fabric.routing.mode)},
            {"spray", scenario_.host_settings.routing.spray},
            {"link_gbps", fabric.bits_per_second / 1e9},
            {"frame_bytes", fabric.wire_frame_size()},
            {"payload_bytes", wire::kMaxPathMtu},
            {"base_rtt_us", microseconds(fabric.base_rtt())}}},
          {"duration_us", microseconds(flow_state_.now)},
          {"bytes_checked", bytes},
          {"data_is_right", std::all_of(flows_.begin(), flows_.end(),
                                        [](const Flow& flow) { return flow.data_is_right(); })},
          {"mrc", describe_hosts()},
          {"sample_us", microseconds(flow_state_.goodput.interval())},
          {"gbps", goodput},
          {"faults", describe_faults(scenario_.faults)},
          {"dead_evs", dead_evs},
          {"flows", describe_flows()},
          {"links", describe_links()}};
}

}  // namespace mrc::sim
