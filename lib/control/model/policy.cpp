#include "control/model/policy.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/units.hpp"
#include "control/model/evs.hpp"

namespace mrc::control {
namespace {

using path::Tier;

path::Element element_of(const path::Topology& plan, path::Node node) {
  const auto narrow = [](uint32_t index) { return static_cast<uint16_t>(index); };
  const auto [tier, plane, index] = node;
  if (tier == Tier::kHost) {
    const path::Location at = plan.location(index);
    return {plane, at.pod, at.t0, at.port};
  }
  if (tier == Tier::kT0)
    return {plane, narrow(index / plan.t0s_per_pod), narrow(index % plan.t0s_per_pod)};
  if (tier == Tier::kT1)
    return {
        .plane = plane, .pod = narrow(index / plan.clos.t1s), .t1 = narrow(index % plan.clos.t1s)};
  return {.plane = plane, .t1 = narrow(index / plan.clos.t2s), .t2 = narrow(index % plan.clos.t2s)};
}

path::Element element_named(const config::DeviceConfig& device, const std::string& name) {
  for (path::Plane plane = 0; plane < device.planes(); ++plane) {
    if (name == fmt::format("p{}", plane)) return {plane};
  }
  if (!device.plan) {
    throw Error(EINVAL,
                "'{}' is neither a plane, p0 to p{}, nor an EV as `mrc stat --evs` prints it; "
                "switches and links have names where `mrc plan` has written the config file",
                name, device.ports.size() - 1);
  }
  if (const auto node = path::Node::parse(name); node && device.plan->has(*node))
    return element_of(*device.plan, *node);
  const auto cable = device.plan->cable_named(name);
  if (!cable) {
    throw Error(EINVAL,
                "this fabric has no '{}'; name a plane, switch, host port, link or EV, as in p0, "
                "p0.t1.1, p0.h1, p0.t0.0-t1.1 or p0/0x4001c000",
                name);
  }
  path::Element element = element_of(*device.plan, cable->lower);
  if (cable->lower.tier != Tier::kHost)
    (cable->lower.tier == Tier::kT0 ? element.t1 : element.t2) = cable->uplink;
  return element;
}

path::Denylist denylist_of(const State& state, const config::DeviceConfig& device) {
  path::Denylist denylist;
  for (const std::string& name : state.denied) {
    try {
      add_denial(denylist, device, name);
    } catch (const Error& error) {
      log::debug(error.what());
    }
  }
  for (const auto& [id, profile] : state.ev_profiles) {
    for (const path::EvName& name : profile.denied) denylist.evs.push_back({name, id});
  }
  return denylist;
}

congestion::CcSettings settings_of(const CcProfile& profile, congestion::CcSettings settings) {
  settings.fixed = !profile.nscc;
  const mrc_ctl_cc_nscc_cfg config = profile.config.value_or(mrc_ctl_cc_nscc_cfg{});
  const auto take = [](auto& setting, auto value) {
    if (value != decltype(value){}) setting = value;
  };
  congestion::Tuning& tuning = settings.tuning;
  tuning.quick_adapt = config.disable_qa == 0;
  take(settings.window, config.max_cwnd);
  take(settings.base_rtt, Duration(config.base_rtt));
  take(tuning.adjust_bytes, config.adjust_bytes_threshold);
  take(tuning.adjust_period, Duration(config.adjust_period_threshold));
  take(tuning.eta, config.eta);
  take(tuning.fi, config.fi);
  take(tuning.fi_scale, config.fi_scale);
  take(tuning.gamma, config.gamma);
  take(tuning.max_md_jump, config.max_md_jump);
  take(tuning.qa_gate, config.qa_gate);
  take(tuning.qa_threshold, Duration(config.qa_threshold));
  take(tuning.target_delay, Duration(config.target_delay));
  return settings;
}

bool are_alike(const path::EvProfile& a, const path::EvProfile& b) {
  const auto is_same = [&](const path::Ev& of_a, const path::Ev& of_b) {
    return a.name_of(of_a) == b.name_of(of_b) && of_a.denied == of_b.denied;
  };
  return a.terms() == b.terms() && a.outer_headers() == b.outer_headers() && a.size() == b.size() &&
         std::ranges::equal(a.all(), b.all(), is_same);
}

}  // namespace

std::string add_denial(path::Denylist& denylist, const config::DeviceConfig& device,
                       std::string_view name) {
  std::string plain = config::lower_case(config::trimmed(name));
  if (const auto ev = path::EvName::parse(plain); ev && ev->plane < device.ports.size()) {
    denylist.evs.push_back({*ev, std::nullopt});
    return ev->to_string();
  }
  denylist.elements.push_back(element_named(device, plain));
  return plain;
}

bool leaves_a_plane(const State& state, const config::DeviceConfig& device) {
  const path::Denylist denylist = denylist_of(state, device);
  const path::Location own = path::Location::of(device.transport.address);
  const uint16_t t1s = device.plan ? device.plan->clos.t1s : 0;
  for (path::Plane plane = 0; plane < device.planes(); ++plane) {
    for (uint16_t t1 = 0; t1 < std::max<uint16_t>(t1s, 1) && !state.disabled_ports.contains(plane);
         ++t1) {
      const auto is_in_the_way = [&](const path::Element& element) {
        return element.plane == plane && element.is_above(own, path::Reach::kT1, {t1, 0});
      };
      if (std::none_of(denylist.elements.begin(), denylist.elements.end(), is_in_the_way))
        return true;
    }
  }
  return false;
}

transport::Policy policy_of(const State& state, const config::DeviceConfig& device,
                            const congestion::CcSettings& congestion,
                            const transport::Policy& before) {
  transport::Policy policy;
  policy.denylist = denylist_of(state, device);
  for (const path::Plane plane : state.disabled_ports) policy.disabled_ports.insert(plane);
  for (const auto& [id, profile] : state.cc_profiles) {
    if (profile.online) policy.cc_profiles[id] = settings_of(profile, congestion);
  }
  for (const auto& [id, profile] : state.ev_profiles) {
    transport::EvPlan plan = profile.online ? plan_of(state, device, id) : transport::EvPlan();
    if (plan.empty()) continue;
    const auto old = before.ev_profile(id);
    policy.ev_profiles[id] = old && std::ranges::equal(*old, plan, are_alike)
                                 ? old
                                 : std::make_shared<transport::EvPlan>(std::move(plan));
  }
  return policy;
}

}  // namespace mrc::control
