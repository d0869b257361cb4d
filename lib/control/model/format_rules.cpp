// The rules of rules.hpp for EV format profiles. A format says which header bits carry an EV
// (entropy value, which selects a path), and how those bits divide into fields.
#include <algorithm>
#include <numeric>

#include "control/model/evs.hpp"
#include "control/model/transition.hpp"

namespace mrc::control {

void check(const FormatProfile& format) {
  const unsigned room = bits_in(format_of(format.mode));
  const unsigned bits = std::accumulate(format.widths.begin(), format.widths.end(), 0U);
  if (bits > room || format.widths.size() > kMostFields) {
    throw Error(E2BIG, "the fields have {} bits together, but an EV of this mode has {}", bits,
                room);
  }
  if (std::count(format.widths.begin(), format.widths.end(), 0) > 0)
    throw Error(EINVAL, "a field's width is 0");
  if (format.online && format.widths.empty())
    throw Error(EINVAL, "a format needs its fields to go ONLINE");
}

void modify(State& state, uint64_t id, const mrc_ctl_ev_fmt_profile_attr& change, unsigned mask) {
  check_mask(mask, kFormatBits);
  const unsigned fixed = MRC_CTL_EV_FMT_PROFILE_MODE | MRC_CTL_EV_FMT_PROFILE_OP;
  make_transition(state.formats, id, change, mask, fixed,
                  [&](FormatProfile& format, bool /*is_new*/) {
                    if ((mask & MRC_CTL_EV_FMT_PROFILE_MODE) != 0) {
                      format_of(change.ev_fmt_mode);
                      format.mode = change.ev_fmt_mode;
                    }
                    if ((mask & MRC_CTL_EV_FMT_PROFILE_OP) != 0) {
                      const auto& [op, fields, count] = change.ev_fmt_op;
                      if (number_in(op) != MRC_CTL_EV_FMT_OP_MODIFY_FIELDS)
                        throw Error(EINVAL, "only MODIFY_FIELDS changes a format");
                      format.widths.clear();
                      for (const auto& field : array_of(fields, count, "fmt_fields", kMostFields))
                        format.widths.push_back(field.width);
                    }
                    check(format);
                  });
  for (const auto& [user, profile] : state.ev_profiles) {
    if (profile.online && profile.mode != MRC_CTL_EV_MODE_AUTO && profile.format == id &&
        state_in(state.formats, id) != MRC_CTL_PROFILE_ONLINE) {
      throw Error(EBUSY, "EV profile {} is ONLINE with format {}; take that profile OFFLINE first",
                  user, id);
    }
  }
}

}  // namespace mrc::control
