// A connection to the control socket of the process that has the device's ports. Only one process
// can have the ports, so `mrc doctor` and `mrc map` ask that process to send their probes.
#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <optional>

#include "control/client/controller.hpp"

namespace mrc::cli {

// If no process has the ports, the constructor starts them in this process, and connects to this
// process's own socket. The default device (mrc0 without a config file) is the exception: each
// process on it has its own ports, so there the constructor always starts ports.
class PortOwner {
 public:
  // `target` must be this process's configured device, control::Target::current(). Throws an Error
  // if the ports cannot be started.
  explicit PortOwner(const control::Target& target);

  // Returns the id of the process that has the ports, which may be this process.
  pid_t process() const { return channel_->peer().pid; }
  // Sends a request, and returns the reply. Throws an Error if the process refuses or does not
  // answer.
  control::Json call(const control::Json& request, Duration timeout = control::kTimeout);

 private:
  // The context is open only if this process started the ports.
  std::unique_ptr<ibv_context, int (*)(ibv_context*)> verbs_{nullptr, ibv_close_device};
  std::optional<control::ControlSocket> channel_;
};

}  // namespace mrc::cli
