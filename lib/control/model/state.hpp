// Everything that controllers have set on one device: profiles, disabled ports and denied paths.
// The state is stored in a file, so it outlives the controller and applies to every process.
//
// An EV (entropy value) is the header bits that select a packet's path. An EV profile is a set of
// EVs, and a format profile says which bits they occupy. A CC profile configures congestion
// control, which is NSCC (network-signal congestion control) or a fixed window.
#pragma once

#include <mrc_ctl.h>

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "path/ev_name.hpp"

namespace mrc::control {

constexpr uint32_t kMostProfiles = 64;  // The limit applies to each kind of profile.
constexpr uint32_t kMostEvsInProfile = 512;
constexpr uint32_t kMostEvs = 16384;
constexpr uint32_t kMostFields = 32;
constexpr uint32_t kMostDenials = 1024;
constexpr const char* kNscc = "uet-1.0-nscc";

// A stored profile is OFFLINE or ONLINE. A profile in INIT is not stored.
struct Profile {
  bool online = false;
  std::array<uint8_t, MRC_CTL_MAX_VENDOR_CFG_SIZE> vendor{};
};

struct FormatProfile : Profile {
  mrc_ctl_ev_fmt_mode mode{};
  std::vector<uint8_t> widths;
};

struct StoredEvProfile : Profile {
  mrc_ctl_ev_mode mode{};
  std::optional<uint64_t> format;
  uint32_t count = 0;  // In AUTO mode, 0 means the config file's count.
  std::optional<uint32_t> least_active;
  std::optional<int> event_mask;
  std::vector<mrc_ctl_ev_field> fields;
  std::vector<std::optional<path::EvName>> explicit_evs;
  std::set<path::EvName> denied;
};

struct CcProfile : Profile {
  bool nscc = false;
  std::optional<mrc_ctl_cc_nscc_cfg> config;
};

// Calls `visit` with the name of each field and a reference to the field.
void each_nscc_field(mrc_ctl_cc_nscc_cfg& config, auto visit) {
  visit("disable_qa", config.disable_qa);
  visit("adjust_bytes_threshold", config.adjust_bytes_threshold);
  visit("adjust_period_threshold", config.adjust_period_threshold);
  visit("base_rtt", config.base_rtt);
  visit("eta", config.eta);
  visit("fi", config.fi);
  visit("fi_scale", config.fi_scale);
  visit("gamma", config.gamma);
  visit("max_md_jump", config.max_md_jump);
  visit("max_cwnd", config.max_cwnd);
  visit("qa_gate", config.qa_gate);
  visit("qa_threshold", config.qa_threshold);
  visit("target_delay", config.target_delay);
}

struct State {
  std::map<uint64_t, FormatProfile> formats;
  std::map<uint64_t, StoredEvProfile> ev_profiles;
  std::map<uint64_t, CcProfile> cc_profiles;
  std::set<path::Plane> disabled_ports;
  // These are planes, switches and links by their names in the fabric's plan, and EVs of any
  // profile.
  std::set<std::string> denied;
};

template <typename Profiles>
mrc_ctl_profile_state state_in(const Profiles& profiles, uint64_t id) {
  const auto found = profiles.find(id);
  if (found == profiles.end()) return MRC_CTL_PROFILE_INIT;
  return found->second.online ? MRC_CTL_PROFILE_ONLINE : MRC_CTL_PROFILE_OFFLINE;
}

}  // namespace mrc::control
