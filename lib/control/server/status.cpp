#include "control/server/status.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <set>
#include <thread>
#include <tuple>
#include <utility>

#include "base/files.hpp"
#include "control/server/counter_names.hpp"

namespace mrc::control {
namespace {

using EvState = path::EvSet::State;

template <typename Visit>
void each_qp(runtime::Device& device, Visit visit) {
  constexpr size_t kAtOnce = 128;
  for (runtime::EngineSlot& slot : device.engines()) {
    for (size_t first = 0;; first += kAtOnce) {
      if (const auto held = device.lock(slot); !slot.engine().each_qp(first, kAtOnce, visit)) break;
      std::this_thread::sleep_for(10us);
    }
  }
}

// Merges the state and load of each EV. One EV may appear in several engines, and in the EV sets
// for peers at several distances (path::Reach).
class EvTable {
 public:
  void add_states(const path::EvSet& evs, path::PlaneSet avoided) {
    if (!avoided.empty())
      avoided_in_[evs.profile().terms().id] = avoided_in_[evs.profile().terms().id] | avoided;
    evs.each_not_good([&](path::EvIndex index, EvState state) {
      const path::Ev& ev = evs.profile().all()[index];
      if (ev.denied) return;
      EvState& worst = rows_[key_of(evs.profile(), ev)].state;
      worst = std::max(worst, state);
    });
  }

  void add_loads(const transport::EvPlan& plan) {
    for (const path::EvProfile& profile : plan) {
      for (const path::Ev& ev : profile.all()) {
        if (ev.load.packets_sent == 0) continue;
        path::EvLoad& sum = rows_[key_of(profile, ev)].load;
        sum.packets_sent += ev.load.packets_sent;
        sum.packets_lost += ev.load.packets_lost;
        sum.trims += ev.load.trims;
        sum.ecn_echoes += ev.load.ecn_echoes;
        sum.rtt = std::max(sum.rtt, ev.load.rtt);
      }
    }
  }

  Json describe(const config::DeviceConfig& config) const {
    constexpr std::array kStates{"good", "suspect", "assumed_bad", "denied"};
    Json list = Json::array();
    for (const auto& [key, row] : rows_) {
      const auto& [profile, name, is_named] = key;
      const bool is_avoided =
          avoided_in_.contains(profile) && avoided_in_.at(profile).contains(name.plane);
      const EvState state = std::max(row.state, is_avoided ? EvState::kAssumedBad : EvState::kGood);
      list.push_back({{"ev", is_named ? name.to_string() : fmt::format("p{}/own-t0", name.plane)},
                      {"profile", id_or_null(profile)},
                      {"plane", name.plane},
                      {"via", is_named ? switches_above(config, name) : ""},
                      {"state", kStates.at(static_cast<size_t>(state))},
                      {"packets_sent", row.load.packets_sent},
                      {"packets_lost", row.load.packets_lost},
                      {"trims", row.load.trims},
                      {"ecn_echoes", row.load.ecn_echoes},
                      {"rtt_ns", row.load.rtt.count()}});
    }
    return list;
  }

 private:
  using Key = std::tuple<std::optional<uint64_t>, path::EvName, bool>;
  struct Row {
    path::EvLoad load;
    EvState state = EvState::kGood;
  };

  static Key key_of(const path::EvProfile& profile, const path::Ev& ev) {
    return {profile.terms().id, profile.name_of(ev), profile.names_its_evs()};
  }

  std::map<Key, Row> rows_;
  // The key is the profile's id.
  std::map<std::optional<uint64_t>, path::PlaneSet> avoided_in_;
};

Json describe(const transport::QpStatus& qp) {
  Json avoided = Json::array();
  for (const path::Plane plane : qp.avoided_planes) avoided.push_back(plane);
  return {{"qpn", qp.number},
          {"state", transport::to_string(qp.state)},
          {"peer", qp.peer.to_string()},
          {"ev_profile", id_or_null(qp.ev_profile)},
          {"cc_profile", id_or_null(qp.cc_profile)},
          {"packets_sent", qp.packets_sent},
          {"bytes_sent", qp.bytes_sent},
          {"bytes_received", qp.bytes_received},
          {"packets_resent", qp.packets_resent},
          {"trims", qp.trims},
          {"ecn_echoes", qp.ecn_echoes},
          {"window_bytes", qp.window},
          {"packets_outstanding", qp.packets_outstanding},
          {"rtt_ns", qp.rtt.count()},
          {"avoided_planes", avoided}};
}

// Lists each symptom that QPs have found on each plane, with the figures of the first such QP.
Json sick_planes(const std::vector<transport::QpStatus>& qps) {
  struct Row {
    const transport::QpStatus* first = nullptr;
    size_t qps = 0;
  };
  std::map<std::pair<path::Plane, path::PlaneSymptom::Kind>, Row> rows;
  for (const transport::QpStatus& qp : qps) {
    for (const path::Plane plane : path::PlaneSet::first(path::kMaxPlanes)) {
      if (qp.symptoms[plane].kind == path::PlaneSymptom::Kind::kNone) continue;
      Row& row = rows[{plane, qp.symptoms[plane].kind}];
      if (row.qps++ == 0) row.first = &qp;
    }
  }
  Json list = Json::array();
  for (const auto& [key, row] : rows) {
    const path::PlaneSymptom& symptom = row.first->symptoms[key.first];
    list.push_back({{"plane", key.first},
                    {"symptom", symptom.name()},
                    {"qps", row.qps},
                    {"peer", row.first->peer.to_string()},
                    {"description", symptom.describe()}});
  }
  return list;
}

// Adds the counters to `status`. "plane2.packets_sent" goes to its plane, and "drop.bad_icrc" to
// the drops.
void add_counters(runtime::Device& device, Json& status) {
  const auto counters = named_counters(device);
  const Instant time = runtime::Runner::now();
  auto held = device.lock_for_query();
  const path::PlaneSet disabled = device.engines().policy().disabled_ports;
  std::vector<std::pair<engine::PortInfo, bool>> ports;
  for (path::Plane plane = 0; plane < device.config().planes(); ++plane)
    ports.emplace_back(device.ports().info(plane), device.link_up(plane));
  held.unlock();

  Json totals = Json::object();
  Json drops = Json::object();
  Json planes = Json::array();
  for (const auto& [port, is_up] : ports) {
    const auto plane = static_cast<path::Plane>(planes.size());
    planes.push_back({{"plane", plane},
                      {"port", port.device},
                      {"driver", port.driver},
                      {"speed_mbps", device.ports().speed_mbps(plane)},
                      {"mtu", port.mtu},
                      {"link", disabled.contains(plane) ? "disabled"
                               : is_up                  ? "up"
                                                        : "down"}});
  }
  for (const auto& [name, value] : counters) {
    const size_t dot = name.find('.');
    if (dot == std::string::npos) totals[name] = value;
    if (name.starts_with("drop.")) drops[name.substr(dot + 1)] = value;
    if (name.starts_with("plane")) planes[name[dot - 1] - '0'][name.substr(dot + 1)] = value;
  }
  status.update({{"time_ns", time.time_since_epoch().count()},
                 {"counters", totals},
                 {"drops", drops},
                 {"planes", planes}});
}

}  // namespace

std::string switches_above(const config::DeviceConfig& device, const path::EvName& ev) {
  if (!device.plan) return "";
  const path::Topology& plan = *device.plan;
  const auto format = ev.fits(path::EvFormat::kPortAndLabel) ? path::EvFormat::kPortAndLabel
                                                             : path::EvFormat::kAddress;
  const wire::Entropy entropy = ev.bits(format, device.transport.routing).entropy;
  const path::Uplinks uplinks = path::uplinks_in(entropy);
  if (uplinks.t1 >= plan.clos.t1s || path::Usid::of(entropy.flow_label).plane != ev.plane)
    return "";
  const path::Node host{path::Tier::kHost, ev.plane,
                        *plan.host_at(path::Location::of(device.transport.address))};
  const path::Node t1 = plan.upper_end({plan.upper_end({host, 0}), uplinks.t1});
  return uplinks.t2 < plan.clos.t2s ? plan.name({t1, uplinks.t2}) : t1.name();
}

Json identity_of(const Target& target) {
  Json identity{{"pid", getpid()},
                {"program", first_line_of("/proc/self/comm").value_or("")},
                {"device", target.name()},
                {"address", target.config.transport.address.to_string()}};
  std::error_code ignored;
  if (const auto file = config::config_path(); file && !target.link)
    identity["config"] = std::filesystem::absolute(*file, ignored).string();
  return identity;
}

Json status_of(runtime::Device& device, const Target& target, size_t most_qps) {
  Json status = identity_of(target);
  add_counters(device, status);

  EvTable evs;
  for (runtime::EngineSlot& slot : device.engines()) {
    auto held = device.lock(slot);
    std::vector<transport::EvPlan> plans{slot.shared().configured_evs()};
    for (const auto& [id, plan] : slot.shared().policy().ev_profiles) plans.push_back(*plan);
    held.unlock();
    for (const transport::EvPlan& plan : plans) evs.add_loads(plan);
  }
  std::vector<transport::QpStatus> qps;
  each_qp(device, [&](const transport::QueuePair& qp) {
    qps.push_back(qp.status());
    if (qp.ev_set() != nullptr) evs.add_states(*qp.ev_set(), qps.back().avoided_planes);
  });
  // A QP may have been visited twice, if more QPs were created meanwhile.
  std::ranges::stable_sort(qps, {}, &transport::QpStatus::number);
  qps.erase(std::unique(qps.begin(), qps.end(),
                        [](const auto& a, const auto& b) { return a.number == b.number; }),
            qps.end());
  std::ranges::stable_sort(qps, std::greater(),
                           [](const auto& qp) { return qp.bytes_sent + qp.bytes_received; });

  Json listed = Json::array();
  for (size_t i = 0; i < std::min(qps.size(), most_qps); ++i) listed.push_back(describe(qps[i]));
  status.update({{"qp_count", qps.size()},
                 {"qps", std::move(listed)},
                 {"evs", evs.describe(target.config)},
                 {"sick_planes", sick_planes(qps)}});
  return status;
}

Json profiles_in_use(runtime::Device& device) {
  std::set<uint64_t> ev;
  std::set<uint64_t> cc;
  each_qp(device, [&](const transport::QueuePair& qp) {
    const transport::QpStatus status = qp.status();
    if (status.ev_profile) ev.insert(*status.ev_profile);
    if (status.cc_profile) cc.insert(*status.cc_profile);
  });
  return {{"ev", ev}, {"cc", cc}};
}

}  // namespace mrc::control
