#include "control/server/counter_names.hpp"

#include <fmt/format.h>

#include <array>
#include <functional>
#include <span>
#include <string_view>

namespace mrc::control {
namespace {

using transport::PlaneCounters;

constexpr std::array kDropNames{
    "not_mrc",           "truncated",      "malformed",        "bad_icrc",      "in_transit",
    "wrong_destination", "bad_version",    "unknown_qp",       "wrong_state",   "wrong_source",
    "bad_p_key",         "trimmed",        "duplicate",        "beyond_window", "refused_request",
    "no_resource",       "stray_response", "no_transmit_room", "link_down",     "no_next_hop",
    "no_receive",        "bad_q_key"};
static_assert(kDropNames.size() == static_cast<size_t>(transport::Drop::kCount));

using transport::Counters;

constexpr std::array<std::pair<const char*, uint64_t Counters::*>, 32> kTotals{{
    {"packets_resent", &Counters::packets_resent},
    {"packets_out_of_order", &Counters::packets_out_of_order},
    {"trims", &Counters::trims},
    {"messages_received", &Counters::messages_received},
    {"acks_sent", &Counters::acks_sent},
    {"sacks_sent", &Counters::sacks_sent},
    {"nacks_sent", &Counters::nacks_sent},
    {"nacks_received", &Counters::nacks_received},
    {"probes_sent", &Counters::probes_sent},
    {"port_updates_sent", &Counters::port_updates_sent},
    {"port_updates_received", &Counters::port_updates_received},
    {"ecn_echoes", &Counters::ecn_echoes},
    {"sacks_without_mpr", &Counters::sacks_without_mpr},
    {"penalties_sent", &Counters::penalties_sent},
    {"evs_suspected", &Counters::evs_suspected},
    {"evs_retired", &Counters::evs_retired},
    {"evs_restored", &Counters::evs_restored},
    {"timeouts", &Counters::timeouts},
    {"qp_errors", &Counters::qp_errors},
    {"transmit_ring_full", &Counters::transmit_ring_full},
    {"frame_pool_empty", &Counters::frame_pool_empty},
    {"frames_handed_over", &Counters::frames_handed_over},
    {"hand_over_full", &Counters::hand_over_full},
    {"bytes_resent", &Counters::bytes_resent},
    {"bytes_acknowledged", &Counters::bytes_acknowledged},
    {"sends_received", &Counters::sends_received},
    {"reads_received", &Counters::reads_received},
    {"atomics_received", &Counters::atomics_received},
    {"datagrams_sent", &Counters::datagrams_sent},
    {"datagrams_received", &Counters::datagrams_received},
    {"rnr_naks_sent", &Counters::rnr_naks_sent},
    {"rnr_naks_received", &Counters::rnr_naks_received},
}};

constexpr std::array<std::pair<const char*, uint64_t PlaneCounters::*>, 6> kByPlane{{
    {"packets_sent", &PlaneCounters::packets_sent},
    {"packets_received", &PlaneCounters::packets_received},
    {"bytes_sent", &PlaneCounters::bytes_sent},
    {"bytes_received", &PlaneCounters::bytes_received},
    {"times_avoided", &PlaneCounters::times_avoided},
    {"links_lost", &PlaneCounters::links_lost},
}};

}  // namespace

std::vector<std::pair<std::string, uint64_t>> named_counters(runtime::Device& device) {
  device.refuse_forked();
  // A NIC's counters take a firmware command, so they are read under no lock.
  std::array<engine::PortLosses, path::kMaxPlanes> port_losses{};
  for (path::Plane plane = 0; plane < device.config().planes(); ++plane)
    port_losses[plane] = device.ports().losses(plane);

  std::vector<Counters> engines(device.engines().size());
  for (size_t index = 0; index < engines.size(); ++index) {
    const auto held = device.lock(device.engines()[index]);
    engines[index] = device.engines()[index].shared().counters;
  }

  std::vector<std::pair<std::string, uint64_t>> list;
  const auto add = [&](std::string_view name, uint64_t value) { list.emplace_back(name, value); };
  const auto add_sum = [&](std::string_view name, auto value_of) {
    uint64_t sum = 0;
    for (const Counters& counters : engines) sum += std::invoke(value_of, counters);
    add(name, sum);
  };

  for (const auto& counter : std::span(kByPlane).first<4>()) {
    add_sum(counter.first, [&](const Counters& of) { return of.total(counter.second); });
  }
  for (const auto& [name, member] : kTotals) add_sum(name, member);

  decltype(Counters::evs_used) evs;
  size_t engine = 0;
  for (const Counters& counters : engines) {
    evs |= counters.evs_used;
    add(fmt::format("engine{}.packets_sent", engine), counters.total(&PlaneCounters::packets_sent));
    add(fmt::format("engine{}.packets_received", engine++),
        counters.total(&PlaneCounters::packets_received));
  }
  add("evs_used", evs.count());

  for (path::Plane plane = 0; plane < device.engines().settings().planes(); ++plane) {
    for (const auto& counter : kByPlane) {
      add_sum(fmt::format("plane{}.{}", plane, counter.first),
              [&](const Counters& of) { return of.planes[plane].*counter.second; });
    }
    const engine::PortLosses& losses = port_losses[plane];
    add(fmt::format("plane{}.nic_missed", plane), losses.missed);
    add(fmt::format("plane{}.nic_no_buffer", plane), losses.no_buffer);
    add(fmt::format("plane{}.nic_errors", plane), losses.errors);
  }
  for (size_t cause = 0; cause < kDropNames.size(); ++cause) {
    add_sum(fmt::format("drop.{}", kDropNames[cause]),
            [&](const Counters& of) { return of.drops[cause]; });
  }
  return list;
}

}  // namespace mrc::control
