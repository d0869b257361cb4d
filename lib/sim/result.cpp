// Describes a finished simulation as JSON. Times are in microseconds, and rates are in Gb/s of
// payload.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/checked_json.hpp"
#include "base/error.hpp"
#include "sim/simulation.hpp"

namespace mrc::sim {

OrderedJson Simulation::describe_hosts() const {
  using transport::Counters;
  const auto sum = [&](auto value_of) {
    uint64_t total = 0;
    for (const HostSlot& slot : slots_)
      total += slot.host ? std::invoke(value_of, slot.host->engine().counters()) : 0;
    return total;
  };
  OrderedJson totals{{"packets_sent", sum([](const Counters& of) {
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

OrderedJson Simulation::result() {
  OrderedJson dead_evs = OrderedJson::array();
  for (const auto& [key, history] : watch_.histories()) {
    OrderedJson& entry = dead_evs.emplace_back(
        OrderedJson{{"sender", wire::IpAddress{std::get<0>(key)}.to_string()},
                    {"ev", fmt::format("{:#010x}", std::get<2>(key))},
                    {"first_loss_us", microseconds(history.first_loss - kOrigin)},
                    {"last_use_us", microseconds(history.last_use - kOrigin)},
                    {"returns_us", OrderedJson::array()}});
    for (const Instant time : history.returns)
      entry["returns_us"].push_back(microseconds(time - kOrigin));
  }
  const auto load = [&](size_t link) -> const auto& {
    return network_.load(link / 2, link % 2 == 1);
  };
  // Acknowledgements do not count, because they have other paths even in the baseline.
  const auto was_crossed = [&](size_t link, const fabric::Fault& fault) {
    const bool is_silent = fault.kills() && fault.kind != fabric::Fault::Kind::kDown;
    return load(link).data_packets > 0 && (!is_silent || load(link).lost > 0);
  };
  const auto annotate = [&](size_t link, OrderedJson& entry) {
    if (!packets_at_half_time_.empty())
      entry["data_packets_in_second_half"] = load(link).data_packets - packets_at_half_time_[link];
  };
  OrderedJson result =
      flow_state_.progress.describe(flow_state_.now, {load, was_crossed, annotate});
  if (!std::ranges::all_of(flows_, &Flow::data_is_right)) result["data_is_right"] = false;
  result["transport"] = "mrc";
  result["mrc"] = describe_hosts();
  result["dead_evs"] = dead_evs;
  return result;
}

}  // namespace mrc::sim
