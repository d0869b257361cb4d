// The rules of rules.hpp for congestion control (CC) profiles. A profile selects either a fixed
// window or NSCC, Ultra Ethernet's network-signal congestion control.
#include <string_view>

#include "control/model/transition.hpp"

namespace mrc::control {

void check(const CcProfile& profile) {
  if (profile.online && profile.nscc && !profile.config)
    throw Error(EINVAL, "NSCC needs its cc_config to go ONLINE");
  const mrc_ctl_cc_nscc_cfg config = profile.config.value_or(mrc_ctl_cc_nscc_cfg{});
  const auto within = [](const char* name, double value, double least, double most) {
    if (value == 0 || (value >= least && value <= most)) return;
    throw Error(EINVAL, "{} is {}; it must be from {} to {}, or 0 for the default", name, value,
                least, most);
  };
  within("gamma", config.gamma, 0, 1);
  within("max_md_jump", config.max_md_jump, 0, 1);
  within("eta", config.eta, 0, 1 << 30);
  within("fi", config.fi, 0, 1 << 30);
  within("fi_scale", config.fi_scale, 0, 1 << 20);
  within("qa_gate", config.qa_gate, 0, 30);
  within("max_cwnd", config.max_cwnd, 4096, 1 << 30);
  within("base_rtt", config.base_rtt, 100, 1e9);
}

void modify(State& state, uint64_t id, const mrc_ctl_cc_profile_attr& change, unsigned mask) {
  check_mask(mask, kCcBits);
  make_transition(state.cc_profiles, id, change, mask, MRC_CTL_CC_PROFILE_ALGORITHM,
                  [&](CcProfile& profile, bool is_new) {
                    if ((mask & MRC_CTL_CC_PROFILE_ALGORITHM) != 0) {
                      profile.nscc = change.algorithm != nullptr;
                      if (profile.nscc && std::string_view(change.algorithm) != kNscc) {
                        throw Error(EINVAL, "the algorithm must be \"{}\", or NULL for none",
                                    kNscc);
                      }
                    } else if (is_new) {
                      throw Error(EINVAL, "a CC profile needs its algorithm to go OFFLINE");
                    }
                    if ((mask & MRC_CTL_CC_PROFILE_CONFIG) != 0 && profile.nscc) {
                      if (change.cc_config == nullptr) throw Error(EINVAL, "cc_config is NULL");
                      profile.config = *static_cast<const mrc_ctl_cc_nscc_cfg*>(change.cc_config);
                    }
                    if (!profile.nscc) profile.config.reset();
                    check(profile);
                  });
}

}  // namespace mrc::control
