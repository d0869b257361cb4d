// The rules by which the calls of mrc_ctl.h may change a device's profiles. These functions work on
// a State in memory, and do no I/O. They refuse a change by throwing an Error with the API's errno
// value.
//
// There are three kinds of profile: sets of EVs (entropy values, which select paths), EV formats,
// and congestion control (CC) settings. A call passes an attribute structure and, as with
// ibv_modify_qp, a mask of the attributes that apply. A call on an EV profile may also carry one of
// two operations. An "EV operation" (ev_op) is a list of entries, each of which replaces, denies or
// allows one EV. A "fields operation" (ev_fields_op) sets the bit fields from which EVs are
// generated.
#pragma once

#include <span>

#include "base/error.hpp"
#include "config/device_config.hpp"
#include "control/model/state.hpp"

namespace mrc::control {

// modify() throws this error when one entry of an EV operation fails. The API says that the earlier
// entries stay applied, so the caller must still store the State. After any other error the State
// may be half changed, and the caller must discard it.
class PartialChange : public Error {
 public:
  explicit PartialChange(const Error& cause) : Error(cause) {}
};

// Each modify() applies one mrc_ctl_modify_*_profile call to profile `id`.
void modify(State& state, uint64_t id, const mrc_ctl_ev_fmt_profile_attr& change, unsigned mask);
void modify(State& state, uint64_t id, const mrc_ctl_cc_profile_attr& change, unsigned mask);
void modify(State& state, const config::DeviceConfig& device, uint64_t id,
            const mrc_ctl_ev_profile_attr& change, unsigned mask);

// Each check() throws unless the profile's attributes are in range, and the profile has every
// attribute that its stage needs. ONLINE needs more than OFFLINE (see mrc_ctl.h). modify() calls
// check() on its result, and decode() in json.hpp calls it on what it reads, because a state file
// may be damaged or edited by hand.
void check(const FormatProfile& format);
void check(const CcProfile& profile);
void check(const State& state, const StoredEvProfile& profile);

// Returns the sum of all the EV profiles' counts, which kMostEvs limits.
uint32_t evs_taken(const State& state);

// Validates the pointer and count of a caller's array, and returns them as a span. `name` is for
// the error message, and `most` is the largest count allowed.
template <typename T>
std::span<T> array_of(T* first, int count, const char* name, size_t most) {
  if (count < 0 || (count > 0 && first == nullptr))
    throw Error(EINVAL, "{} is NULL, or its count is negative", name);
  if (static_cast<size_t>(count) > most)
    throw Error(E2BIG, "{} has {} entries; this device takes {}", name, count, most);
  return {first, static_cast<size_t>(count)};
}

// Throws if `mask` has a bit that is not in `known`.
inline void check_mask(unsigned mask, unsigned known) {
  if ((mask & ~known) != 0)
    throw Error(EINVAL, "the mask has bits {:#x} that do not apply here", mask & ~known);
}

// These mask bits select profile_state, the state to move to, and cur_profile_state, the state that
// the caller expects. All three kinds of profile use the same two bits.
constexpr unsigned kStateBits = MRC_CTL_EV_PROFILE_STATE | MRC_CTL_EV_PROFILE_CUR_STATE;
// This mask bit selects vendor_cfg in all three kinds of profile. The device stores those bytes and
// returns them to queries, but does not interpret them.
constexpr unsigned kVendorBit = 1U << 31;
// These are all the bits that the mask of a format profile, and of a CC profile, may have.
constexpr unsigned kFormatBits =
    kStateBits | kVendorBit | MRC_CTL_EV_FMT_PROFILE_MODE | MRC_CTL_EV_FMT_PROFILE_OP;
constexpr unsigned kCcBits =
    kStateBits | kVendorBit | MRC_CTL_CC_PROFILE_ALGORITHM | MRC_CTL_CC_PROFILE_CONFIG;

// Checks the mask of an EV profile, which may have kVendorBit and every bit up to and including
// MRC_CTL_EV_PROFILE_EV_FIELDS_OP. Also throws if the mask selects both an EV operation and a
// fields operation.
inline void check_ev_mask(unsigned mask) {
  check_mask(mask, kVendorBit | (2 * MRC_CTL_EV_PROFILE_EV_FIELDS_OP - 1));
  if ((mask & MRC_CTL_EV_PROFILE_EV_OP) != 0 && (mask & MRC_CTL_EV_PROFILE_EV_FIELDS_OP) != 0) {
    throw Error(EINVAL, "one call takes an EV operation or a fields operation, not both");
  }
}

// Reads an enum field as a number. C lets a caller put any number in an enum, but loading an
// out-of-range value as the enum is undefined in C++.
template <typename Enum>
unsigned number_in(const Enum& field) {
  unsigned number = 0;
  static_assert(sizeof field == sizeof number);
  __builtin_memcpy(&number, &field, sizeof number);
  return number;
}

}  // namespace mrc::control
