// Everything that controllers have set on one device: profiles, disabled ports and denied paths.
// The state is stored in a file, so it outlives the controller and applies to every process that
// uses the device.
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
// This limits the EVs of all profiles together.
constexpr uint32_t kMostEvs = 16384;
// This limits the bit fields into which one EV is divided.
constexpr uint32_t kMostFields = 32;
constexpr uint32_t kMostDenials = 1024;
// This is the name by which mrc_ctl.h selects NSCC.
constexpr const char* kNscc = "uet-1.0-nscc";

// The API gives a profile three states: INIT (it does not exist), OFFLINE (it is being set up) and
// ONLINE (QPs can use it). A profile in INIT is not stored, so one flag tells the state.
struct Profile {
  bool online = false;
  // These are the API's vendor_cfg bytes, which the device stores but does not interpret.
  std::array<uint8_t, MRC_CTL_MAX_VENDOR_CFG_SIZE> vendor{};
};

struct FormatProfile : Profile {
  // An EV is a UDP source port (UDP), a structured EV (STEV) or an SRv6 address (SRV6).
  mrc_ctl_ev_fmt_mode mode{};
  // These are the widths of the EV's fields in bits, with the most significant field first.
  std::vector<uint8_t> widths;
};

struct StoredEvProfile : Profile {
  // The EVs are listed (EXP), generated from `fields` (GEN), or follow from the config file (AUTO).
  mrc_ctl_ev_mode mode{};
  // This is the id of a FormatProfile. AUTO mode needs no format.
  std::optional<uint64_t> format;
  // This is the number of EVs. In AUTO mode, 0 means the config file's number.
  uint32_t count = 0;
  // This is ev_min_active: a QP keeps using at least this many EVs, however bad they look. This
  // field and the next are empty until the controller sets them, which it must do before an EXP or
  // GEN profile goes ONLINE.
  std::optional<uint32_t> least_active;
  // The bit MRC_CTL_EV_ASSUMED_BAD asks for an event when a QP gives an EV up, and the bit
  // MRC_CTL_EV_GOOD for an event when a QP takes an EV back.
  std::optional<int> event_mask;
  // In GEN mode, entry i gives the values through which field i of the format counts.
  std::vector<mrc_ctl_ev_field> fields;
  // In EXP mode this has `count` entries. An entry is empty until the controller fills it in.
  std::vector<std::optional<path::EvName>> explicit_evs;
  // No QP of this profile sends on these EVs. Other profiles may, unlike with State::denied.
  std::set<path::EvName> denied;
};

struct CcProfile : Profile {
  // If this is false, QPs use a fixed window and `config` is empty.
  bool nscc = false;
  // NSCC needs these parameters to go ONLINE. A parameter of 0 selects the device's default.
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
  // The key of each map is the profile's id, which the controller chooses.
  std::map<uint64_t, FormatProfile> formats;
  std::map<uint64_t, StoredEvProfile> ev_profiles;
  std::map<uint64_t, CcProfile> cc_profiles;
  // A port is identified by its plane, counted from 0. mrc_ctl.h counts the same ports from 1.
  std::set<path::Plane> disabled_ports;
  // These are the names of denied planes, switches, host ports, links and EVs, such as "p0" or
  // "p0.t1.1" (see add_denial() in policy.hpp). An EV that is named here is denied in every
  // profile.
  std::set<std::string> denied;
};

// Returns whether profile `id` is INIT, OFFLINE or ONLINE. `profiles` is one of State's three maps.
template <typename Profiles>
mrc_ctl_profile_state state_in(const Profiles& profiles, uint64_t id) {
  const auto found = profiles.find(id);
  if (found == profiles.end()) return MRC_CTL_PROFILE_INIT;
  return found->second.online ? MRC_CTL_PROFILE_ONLINE : MRC_CTL_PROFILE_OFFLINE;
}

}  // namespace mrc::control
