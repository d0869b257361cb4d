// A connection to the control socket of the process that has the device's ports. Only one process
// can have the ports, so `mrc doctor` and `mrc map` ask that process to send their probes.
#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <optional>

#include "control/client/controller.hpp"

namespace mrc::cli {

// If no process has the ports, the constructor starts them in this process. On the default link,
// which needs no config file, the constructor always starts ports, as a node of its own.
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
