// Conversions between the opaque handles of mrc.h and libmrc's objects. A handle is only a cast
// pointer: an mrc_qp, for example, is the same api::Qp that an ibv_qp would be. object() converts a
// handle to its object, and throws EINVAL for a null handle. handle() converts back.
#pragma once

#include <mrc.h>

#include "control/server/service.hpp"
#include "objects/boundary.hpp"
#include "objects/qp.hpp"

// mrc_create_context makes this second Context on top of the `parent` from ibv_open_device. The two
// share one ibv_context, but each has its own queue of asynchronous events. An event goes to the
// context in which its CQ or QP was created.
struct mrc_context : mrc::api::Context {
  explicit mrc_context(Context& parent) : Context(parent.verbs()), on_parent(parent.dependents()) {}
  // This reference keeps the parent from being freed while this context exists.
  mrc::api::Dependents::Hold on_parent;
  // This is the program's mrc_api_version_used, or 0 if the program named no version. The version
  // decides which layout of mrc_ctl_ev_event the program gets, and 0 selects the current layout.
  uint32_t version = 0;
};

namespace mrc::api {

inline CompletionChannel& object(mrc_comp_channel* channel) {
  return required(reinterpret_cast<CompletionChannel*>(channel), "channel");
}
inline Cq& object(mrc_cq* cq) { return required(reinterpret_cast<Cq*>(cq), "cq"); }
inline Hint& object(mrc_qp_hint* hint) { return required(reinterpret_cast<Hint*>(hint), "hint"); }
inline Qp& object(mrc_qp* qp) { return required(reinterpret_cast<Qp*>(qp), "qp"); }

inline mrc_comp_channel* handle(CompletionChannel* channel) {
  return reinterpret_cast<mrc_comp_channel*>(channel);
}
inline mrc_cq* handle(Cq* cq) { return reinterpret_cast<mrc_cq*>(cq); }
inline mrc_qp_hint* handle(Hint* hint) { return reinterpret_cast<mrc_qp_hint*>(hint); }
inline mrc_qp* handle(Qp* qp) { return reinterpret_cast<mrc_qp*>(qp); }

// Returns the Context from ibv_open_device. Throws unless `verbs` belongs to the MRC device.
inline Context& our_context(ibv_context* verbs) {
  Context* context = Context::owner_of(&required(verbs, "context"));
  if (context == nullptr)
    throw Error(EOPNOTSUPP, "{} is not an MRC device; open mrc0", verbs->device->name);
  return *context;
}

// Returns the context's device, after starting its ports, engines and control server if necessary.
// The caller must not hold the device's lock.
inline runtime::Device& started_device(ibv_context* verbs) {
  our_context(verbs).check_gid();
  runtime::Device& device = our_context(verbs).device();
  device.refuse_forked();
  if (control::has_started()) return device;
  const auto held = device.lock();
  control::start(device);
  return device;
}

}  // namespace mrc::api
