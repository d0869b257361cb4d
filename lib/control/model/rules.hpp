// The rules by which the calls of mrc_ctl.h may change a device's profiles. These functions work on
// a State in memory, and do no I/O. They refuse a change by throwing an Error with the API's errno
// value.
#pragma once

#include <span>

#include "base/error.hpp"
#include "config/device_config.hpp"
#include "control/model/state.hpp"

namespace mrc::control {

// Thrown when one entry of an EV operation fails. The entries before that one stay applied, and the
// state is to be kept. After any other error the caller must discard the state.
class PartialChange : public Error {
 public:
  explicit PartialChange(const Error& cause) : Error(cause) {}
};

void modify(State& state, uint64_t id, const mrc_ctl_ev_fmt_profile_attr& change, unsigned mask);
void modify(State& state, uint64_t id, const mrc_ctl_cc_profile_attr& change, unsigned mask);
void modify(State& state, const config::DeviceConfig& device, uint64_t id,
            const mrc_ctl_ev_profile_attr& change, unsigned mask);

// Each check() throws unless the profile is valid in its state. A profile from a file may not be.
void check(const FormatProfile& format);
void check(const CcProfile& profile);
void check(const State& state, const StoredEvProfile& profile);

// Returns the number of EVs (entropy values) that all the profiles together have reserved.
uint32_t evs_taken(const State& state);

// Validates the pointer and count of a caller's array, and returns them as a span.
template <typename T>
std::span<T> array_of(T* first, int count, const char* name, size_t most) {
  if (count < 0 || (count > 0 && first == nullptr))
    throw Error(EINVAL, "{} is NULL, or its count is negative", name);
  if (static_cast<size_t>(count) > most)
    throw Error(E2BIG, "{} has {} entries; this device takes {}", name, count, most);
  return {first, static_cast<size_t>(count)};
}

inline void check_mask(unsigned mask, unsigned known) {
  if ((mask & ~known) != 0)
    throw Error(EINVAL, "the mask has bits {:#x} that do not apply here", mask & ~known);
}

// The two state bits are the same in the masks of all three kinds of profile.
constexpr unsigned kStateBits = MRC_CTL_EV_PROFILE_STATE | MRC_CTL_EV_PROFILE_CUR_STATE;
constexpr unsigned kVendorBit = 1U << 31;
constexpr unsigned kFormatBits =
    kStateBits | kVendorBit | MRC_CTL_EV_FMT_PROFILE_MODE | MRC_CTL_EV_FMT_PROFILE_OP;
constexpr unsigned kCcBits =
    kStateBits | kVendorBit | MRC_CTL_CC_PROFILE_ALGORITHM | MRC_CTL_CC_PROFILE_CONFIG;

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
