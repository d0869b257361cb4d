// The functions of mrc_ctl.h for the device, its ports and its EV events, and mrc_ext_deny.
#include <mrc_ext.h>

#include <array>

#include "api/mrc/controlled.hpp"
#include "control/model/rules.hpp"

using namespace mrc;
using namespace mrc::api;

namespace {

path::Plane plane_of(const control::Target& target, uint8_t port, int mask) {
  check_limit("port", port, 1, std::ssize(target.config.ports));
  control::check_mask(static_cast<unsigned>(mask), MRC_CTL_PORT_ADMIN_STATE);
  return port - 1;
}

}  // namespace

MRC_EXPORT void mrc_ctl_query_version(uint32_t* current, uint32_t* oldest, uint32_t* vendor_current,
                                      uint32_t* vendor_oldest) {
  if (current != nullptr) *current = MRC_CTL_API_CURRENT_VERSION;
  if (oldest != nullptr) *oldest = MRC_CTL_API_LAST_SUPPORTED_VERSION;
  if (vendor_current != nullptr) *vendor_current = MRC_CTL_VENDOR_API_CURRENT_VERSION;
  if (vendor_oldest != nullptr) *vendor_oldest = MRC_CTL_VENDOR_API_LAST_SUPPORTED_VERSION;
}

MRC_EXPORT int mrc_ctl_query_device_ex(ibv_context* context, mrc_context* /*mrc_context*/,
                                       mrc_ctl_device_attr* attr, int* supported) {
  return or_minus_one(__func__, [&] {
    static std::array<const char*, 2> algorithms{control::kNscc, nullptr};
    required(attr, "attr") = {};
    const Context* ours = Context::owner_of(&required(context, "context"));
    if (supported != nullptr) *supported = ours != nullptr ? 1 : 0;
    if (ours == nullptr) return;
    const control::Target target = control::target_of(ours->device());
    attr->mrc_ctl_protocol_version = MRC_CTL_PROTOCOL_VERSION_1;
    attr->ev = {.ev_max_fmt_profiles = control::kMostProfiles,
                .ev_max_profiles = control::kMostProfiles,
                .ev_max_count = control::kMostEvs,
                .ev_free_count = control::kMostEvs - evs_taken(stored_state(target)),
                .ev_max_count_profile = control::kMostEvsInProfile,
                .ev_count_align = 1,
                .ev_max_width = 8 * MRC_CTL_EV_MAX_BYTES,
                .ev_fmt_mode_mask =
                    MRC_CTL_EV_FMT_MODE_STEV | MRC_CTL_EV_FMT_MODE_SRV6 | MRC_CTL_EV_FMT_MODE_UDP,
                .ev_mode_mask = MRC_CTL_EV_MODE_AUTO | MRC_CTL_EV_MODE_EXP | MRC_CTL_EV_MODE_GEN,
                .ev_op_max_entries = control::kMostEvs};
    attr->cc = {control::kMostProfiles, algorithms.data()};
    attr->phy_port_mask =
        path::PlaneSet::first(static_cast<unsigned>(target.config.ports.size())).mask() << 1;
    attr->opt_attr = MRC_CTL_OPT_CAP_EV_PROFILE_MODIFY_ONLINE |
                     MRC_CTL_OPT_CAP_CC_PROFILE_MODIFY_ONLINE | MRC_CTL_OPT_CAP_EV_EVENT |
                     MRC_CTL_OPT_CAP_EV_EVENT_PRECISE_DROP_CNT | MRC_CTL_OPT_CAP_EP_OP_EV_PROBE;
  });
}

MRC_EXPORT int mrc_ctl_query_device(ibv_context* context, mrc_ctl_device_attr* attr) {
  if (or_minus_one(__func__, [&] { our_context(context); }) != 0) return -1;
  return mrc_ctl_query_device_ex(context, nullptr, attr, nullptr);
}

MRC_EXPORT int mrc_ctl_query_port(mrc_context* context, uint8_t port, mrc_ctl_port_attr* attr,
                                  int attr_mask) {
  return or_minus_one(__func__, [&] {
    const control::Target target = target_of(context);
    const bool disabled =
        stored_state(target).disabled_ports.contains(plane_of(target, port, attr_mask));
    required(attr, "attr").port_admin_state =
        disabled ? MRC_CTL_PORT_ADMIN_DISABLED : MRC_CTL_PORT_ADMIN_ENABLED;
  });
}

MRC_EXPORT int mrc_ctl_modify_port(mrc_context* context, uint8_t port, mrc_ctl_port_attr* attr,
                                   int attr_mask) {
  return or_minus_one(__func__, [&] {
    const control::Target target = target_of(context);
    control::change_state(target, [&](control::State& state) {
      const path::Plane plane = plane_of(target, port, attr_mask);
      if (attr_mask == 0) return;
      const unsigned wanted = control::number_in(required(attr, "attr").port_admin_state);
      check_limit("port_admin_state", wanted, MRC_CTL_PORT_ADMIN_DISABLED,
                  MRC_CTL_PORT_ADMIN_ENABLED);
      state.disabled_ports.erase(plane);
      if (wanted == MRC_CTL_PORT_ADMIN_DISABLED) state.disabled_ports.insert(plane);
    });
  });
}

MRC_EXPORT int mrc_ext_deny(mrc_context* context, const char* name, int deny) {
  return or_minus_one(__func__, [&] {
    const control::Target target = target_of(context);
    control::change_state(target, [&](control::State& state) {
      set_denied(state, target, &required(name, "name"), deny != 0);
    });
  });
}

MRC_EXPORT mrc_cq* mrc_ctl_create_ev_event_cq(mrc_context* context, int cqe, void* cq_context,
                                              mrc_comp_channel* channel, int comp_vector) {
  return or_null(__func__, [&] {
    std::unique_ptr<Cq> cq(Cq::create(
        required(context, "context"),
        {cqe, cq_context, channel != nullptr ? &object(channel) : nullptr, comp_vector}));
    cq->carry_ev_events(context->version == 0 || context->version >= MRC_CTL_API_VER(1, 0, 1));
    return handle(cq.release());
  });
}

MRC_EXPORT int mrc_ctl_poll_ev_event(mrc_cq* cq, int num_entries, mrc_ctl_ev_event* events) {
  size_t count = 0;
  const int error = or_errno(__func__, [&] {
    EvEventQueue* queue = object(cq).ev_events();
    if (queue == nullptr) throw Error(EINVAL, "the CQ is not from mrc_ctl_create_ev_event_cq");
    runtime::Device::instance().refuse_forked();
    count = queue->poll(events, control::array_of(events, num_entries, "events", SIZE_MAX).size());
  });
  return error != 0 ? -error : static_cast<int>(count);
}
