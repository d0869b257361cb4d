// Finds the device that a call of the controller API (mrc_ctl.h) acts on, given the call's context.
#pragma once

#include "api/mrc/handles.hpp"
#include "control/client/controller.hpp"
#include "control/server/service.hpp"

namespace mrc::api {

// A Target has the device's name, config and state file. Throws EINVAL if `context` is null. The
// function takes the first engine's lock, so the caller must hold no engine's lock.
inline control::Target target_of(mrc_context* context) {
  return control::target_of(required(context, "context").device());
}

}  // namespace mrc::api
