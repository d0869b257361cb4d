#include "sim/progress.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace mrc::sim {
namespace {

constexpr size_t kMostOwnSeries = 32;

// Returns the rate in each interval but the last, which is incomplete.
OrderedJson gigabits(Series& series, Duration end) {
  series.extend_to(end);
  OrderedJson rates = OrderedJson::array();
  for (size_t i = 0; i + 1 < series.bytes().size(); ++i) {
    rates.push_back(std::round(static_cast<double>(series.bytes()[i]) * 8e3 /
                               static_cast<double>(series.interval().count())) /
                    1e3);
  }
  return rates;
}

OrderedJson describe_fabric(const Scenario& scenario) {
  const fabric::Fabric& fabric = scenario.fabric;
  OrderedJson entry{{"hosts", fabric.topology.hosts},
                    {"planes", fabric.topology.planes},
                    {"routing", path::to_string(fabric.routing.mode)},
                    {"spray", scenario.host_settings.routing.spray},
                    {"link_gbps", fabric.bits_per_second / 1e9},
                    {"frame_bytes", fabric.wire_frame_size()},
                    {"payload_bytes", wire::kMaxPathMtu},
                    {"base_rtt_us", microseconds(fabric.base_rtt())}};
  if (scenario.merged_planes > 1) entry["merged_planes"] = scenario.merged_planes;
  return entry;
}

}  // namespace

void Series::extend_to(Duration time) {
  while (static_cast<size_t>(time / interval_) >= most_) {
    bytes_.resize(most_);
    for (size_t i = 0; i < most_ / 2; ++i) bytes_[i] = bytes_[2 * i] + bytes_[2 * i + 1];
    bytes_.resize(most_ / 2);
    interval_ *= 2;
  }
  bytes_.resize(std::max(bytes_.size(), static_cast<size_t>(time / interval_) + 1));
}

Progress::Progress(const Scenario& scenario)
    : scenario_(scenario),
      goodput_(scenario.sample.value_or(5us), scenario.sample ? 4000 : 400),
      flows_(scenario.flows.size()) {
  for (size_t number = 0; number < flows_.size(); ++number) {
    const FlowPlan& plan = scenario.flows[number];
    flows_[number].last_delivery = plan.start;
    if (flows_.size() <= kMostOwnSeries) flows_[number].series = goodput_;
    if (plan.fed_by) flows_[*plan.fed_by].next_in_ring = number;
  }
  for (const fabric::Fault& fault : scenario.faults)
    first_fault_ = std::min(first_fault_, fault.at);
}

std::vector<size_t> Progress::starting_order() const {
  std::vector<size_t> order(flows_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t flow) { return scenario_.flows[flow].start; });
  return order;
}

void Progress::note_stall(const Record& flow, Duration now) {
  if (now > first_fault_ && flow.failure == nullptr)
    stall_ = std::max(stall_, now - std::max(flow.last_delivery, first_fault_));
}

void Progress::on_delivered(size_t flow, uint64_t bytes, Duration now) {
  Record& record = flows_[flow];
  note_stall(record, now);
  record.bytes += bytes;
  record.last_delivery = last_delivery_ = now;
  goodput_.add(now, bytes);
  if (record.series) record.series->add(now, bytes);
}

void Progress::end_flow(size_t flow) {
  ended_ += std::exchange(flows_[flow].has_ended, true) ? 0 : 1;
}

void Progress::on_finished(size_t flow, Duration now) {
  flows_[flow].finished_at = now;
  end_flow(flow);
}

void Progress::on_failed(size_t flow, const char* cause) {
  if (flows_[flow].failure == nullptr) flows_[flow].failure = cause;
  end_flow(flow);
  for (auto next = next_in_ring(flow); next && *next != flow; next = next_in_ring(*next))
    end_flow(*next);
}

OrderedJson Progress::describe_flows(Duration until) {
  OrderedJson list = OrderedJson::array();
  for (size_t number = 0; number < flows_.size(); ++number) {
    const FlowPlan& plan = scenario_.flows[number];
    Record& flow = flows_[number];
    OrderedJson& entry = list.emplace_back(OrderedJson{
        {"from", plan.from}, {"to", plan.to}, {"bytes", flow.bytes}, {"completion_us", nullptr}});
    if (flow.finished_at) entry["completion_us"] = microseconds(*flow.finished_at - plan.start);
    if (flow.failure != nullptr) entry["failure"] = flow.failure;
    if (flow.series) entry["gbps"] = gigabits(*flow.series, until);
  }
  return list;
}

OrderedJson Progress::describe_faults(Duration end, const Links& links) const {
  OrderedJson list = OrderedJson::array();
  for (const fabric::Fault& fault : scenario_.faults) {
    const bool crossed = std::ranges::any_of(fault.cables, [&](size_t cable) {
      return (fault.affects(false) && links.was_crossed(2 * cable, fault)) ||
             (fault.affects(true) && links.was_crossed(2 * cable + 1, fault));
    });
    const bool came_in_time = fault.at <= end;
    list.push_back({{"what", fault.describe()},
                    {"at_us", microseconds(fault.at)},
                    {"until_us", fault.until ? OrderedJson(microseconds(*fault.until)) : nullptr},
                    {"crossed", crossed && came_in_time}});
  }
  return list;
}

OrderedJson Progress::describe_links(Duration time, const Links& links) const {
  const fabric::Topology& topology = scenario_.fabric.topology;
  const double capacity = scenario_.fabric.bits_per_second / 8 * to_seconds(std::max(time, 1ns));
  OrderedJson list = OrderedJson::array();
  for (size_t link = 0; link < 2 * topology.cables(); ++link) {
    const fabric::Network::Load& load = links.load(link);
    if (load.bytes == 0) continue;
    OrderedJson& entry = list.emplace_back(
        OrderedJson{{"link", topology.name(topology.cable(link / 2))},
                    {"direction", link % 2 == 1 ? "down" : "up"},
                    {"load", std::round(static_cast<double>(load.bytes) / capacity * 1e4) / 1e4},
                    {"data_packets", load.data_packets},
                    {"marked", load.marked},
                    {"trimmed", load.trimmed},
                    {"dropped", load.dropped},
                    {"lost", load.lost}});
    links.annotate(link, entry);
  }
  return list;
}

OrderedJson Progress::describe(Duration end, const Links& links) {
  uint64_t bytes = 0;
  bool any_failed = false;
  bool sizes_are_right = true;
  Duration first_start = end;
  for (size_t number = 0; number < flows_.size(); ++number) {
    const Record& flow = flows_[number];
    bytes += flow.bytes;
    any_failed |= flow.failure != nullptr;
    sizes_are_right &= !flow.finished_at || flow.bytes == scenario_.flows[number].size;
    first_start = std::min(first_start, scenario_.flows[number].start);
    if (!flow.has_ended) note_stall(flow, end);
  }
  // A QP gives up only after a long silence, which would flatten the charts and lower the goodput.
  const Duration until = any_failed ? std::max(last_delivery_, first_start) : end;
  const OrderedJson goodput = gigabits(goodput_, until);
  return {{"title", scenario_.title},
          {"context", scenario_.context},
          {"simulated", true},
          {"seed", scenario_.seed},
          {"fabric", describe_fabric(scenario_)},
          {"duration_us", microseconds(end)},
          {"data_from_us", microseconds(first_start)},
          {"data_until_us", microseconds(until)},
          {"stall_us", microseconds(stall_)},
          {"bytes_checked", bytes},
          {"data_is_right", sizes_are_right},
          {"sample_us", microseconds(goodput_.interval())},
          {"gbps", goodput},
          {"faults", describe_faults(end, links)},
          {"flows", describe_flows(until)},
          {"links", describe_links(until - first_start, links)}};
}

}  // namespace mrc::sim
