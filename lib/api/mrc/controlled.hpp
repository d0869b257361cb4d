#pragma once

#include "api/handles.hpp"
#include "control/controller.hpp"
#include "control/service.hpp"

namespace mrc::api {

inline control::Target target_of(mrc_context* context) {
  return control::target_of(required(context, "context").device());
}

}  // namespace mrc::api
