#pragma once

#include "api/mrc/handles.hpp"
#include "control/client/controller.hpp"
#include "control/server/service.hpp"

namespace mrc::api {

inline control::Target target_of(mrc_context* context) {
  return control::target_of(required(context, "context").device());
}

}  // namespace mrc::api
