#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <optional>

#include "control/client/controller.hpp"

namespace mrc::cli {

// The process that has the device's ports. If there is none, this one starts them. On a default
// link it always does, as a node of its own.
class PortOwner {
 public:
  explicit PortOwner(const control::Target& target);

  pid_t process() const { return channel_->peer().pid; }
  control::Json call(const control::Json& request, Duration timeout = control::kTimeout);

 private:
  std::unique_ptr<ibv_context, int (*)(ibv_context*)> verbs_{nullptr, ibv_close_device};
  std::optional<control::ControlSocket> channel_;
};

}  // namespace mrc::cli
