// A fixture for tests of the controller API (mrc_ctl.h), which sets a device's profiles. A profile
// chooses a QP's entropy values (EVs, which select paths) or its congestion control.
#pragma once

#include <mrc_ctl.h>

#include <cstring>
#include <filesystem>
#include <vector>

#include "api/mrc_pair.hpp"

namespace mrc::test {

// Returns 0 for a call that succeeded, or errno for a call that returned -1.
inline int code_of(int result) { return result == -1 ? errno : -result; }

inline mrc_ctl_ev ev_on(uint8_t port, uint32_t number) {
  mrc_ctl_ev ev{.port = port};
  std::memcpy(ev.val, &number, sizeof number);
  return ev;
}

inline uint32_t number_of(const mrc_ctl_ev& ev) {
  uint32_t number = 0;
  std::memcpy(&number, ev.val, sizeof number);
  return number;
}

// The destructor removes every setting that the test made on the device.
struct Controller : MrcPair {
  static constexpr auto kInit = MRC_CTL_PROFILE_INIT;
  static constexpr auto kOffline = MRC_CTL_PROFILE_OFFLINE;
  static constexpr auto kOnline = MRC_CTL_PROFILE_ONLINE;
  static constexpr int kState = MRC_CTL_EV_PROFILE_STATE;
  static constexpr int kShape =
      kState | MRC_CTL_EV_PROFILE_MODE | MRC_CTL_EV_PROFILE_FMT_ID | MRC_CTL_EV_PROFILE_COUNT;
  static constexpr int kTerms = MRC_CTL_EV_PROFILE_MIN_ACTIVE | MRC_CTL_EV_PROFILE_EVENT_MASK;

  ~Controller() {
    std::error_code ignored;
    std::filesystem::remove_all(state_directory(), ignored);
    mrc_ctl_port_attr none{};
    // A change of nothing makes this process apply the stored state, which is now empty.
    mrc_ctl_modify_port(context.get(), 1, &none, 0);
    std::filesystem::remove_all(state_directory(), ignored);
  }

  int format(uint64_t id, mrc_ctl_ev_fmt_profile_attr attr, int mask) const {
    return code_of(mrc_ctl_modify_ev_fmt_profile(context.get(), id, &attr, mask));
  }
  int evs(uint64_t id, mrc_ctl_ev_profile_attr attr, int mask) const {
    return code_of(mrc_ctl_modify_ev_profile(context.get(), id, &attr, mask));
  }
  int cc(uint64_t id, mrc_ctl_cc_profile_attr attr, int mask) const {
    return code_of(mrc_ctl_modify_cc_profile(context.get(), id, &attr, mask));
  }

  void add_format(uint64_t id, mrc_ctl_ev_fmt_mode mode,
                  std::vector<mrc_ctl_ev_fmt_field> fields) const {
    REQUIRE(format(id,
                   {.profile_state = kOffline,
                    .ev_fmt_mode = mode,
                    .ev_fmt_op = {MRC_CTL_EV_FMT_OP_MODIFY_FIELDS, fields.data(),
                                  static_cast<int>(fields.size())}},
                   kState | MRC_CTL_EV_FMT_PROFILE_MODE | MRC_CTL_EV_FMT_PROFILE_OP) == 0);
    REQUIRE(format(id, {kOnline}, kState) == 0);
  }
  int operate(uint64_t id, mrc_ctl_ev_op op, std::vector<mrc_ctl_ev_op_entry> entries) const {
    return evs(id, {.ev_op = {op, entries.data(), static_cast<int>(entries.size())}},
               MRC_CTL_EV_PROFILE_EV_OP);
  }
  // Returns a profile's EVs. The first query only learns how many there are.
  std::vector<mrc_ctl_ev_op_entry> evs_in(uint64_t id) const {
    mrc_ctl_ev_profile_attr attr{.ev_op = {MRC_CTL_EV_OP_QUERY_EV_ARRAY}};
    REQUIRE(code_of(mrc_ctl_query_ev_profile(context.get(), id, &attr, MRC_CTL_EV_PROFILE_EV_OP)) ==
            E2BIG);
    std::vector<mrc_ctl_ev_op_entry> entries(attr.ev_op.entry_count);
    attr.ev_op.entries = entries.data();
    REQUIRE(mrc_ctl_query_ev_profile(context.get(), id, &attr, MRC_CTL_EV_PROFILE_EV_OP) == 0);
    return entries;
  }
  int choose_profiles(mrc_qp* qp, uint64_t ev, uint64_t congestion) const {
    ibv_qp_attr attr = attributes(IBV_QPS_INIT, 0);
    mrc_qp_attr own{};
    own.profile = {ev, congestion};
    return mrc_modify_qp(qp, &attr, IBV_QP_STATE, &own,
                         MRC_QP_EV_PROFILE_ID | MRC_QP_CC_PROFILE_ID);
  }
};

}  // namespace mrc::test
