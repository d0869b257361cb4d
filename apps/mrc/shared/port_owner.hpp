// A connection to the control socket of a process that has the device's ports. A process may have
// them alone, so `mrc doctor` and `mrc map` ask that process to send their probes.
#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <optional>

#include "control/client/controller.hpp"

namespace mrc::cli {

// If no process has the ports, the constructor starts them in this process, and connects to this
// process's own socket.
class PortOwner {
 public:
  // `target` must be this process's configured device, control::Target::current(). The default
  // device (mrc0 without a config file) has a process at each end, and the end with the address
  // `peer` is not chosen, because it cannot probe itself. Throws an Error if the ports cannot be
  // started. Its code is EBUSY if other processes hold them but have not started them.
  explicit PortOwner(const control::Target& target,
                     const std::optional<wire::IpAddress>& peer = {});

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
