// Serves the requests of one connection to a process's control socket. Each connection has its own
// thread. Requests that change the state or send endpoint operations need a controller's rights.
#pragma once

#include <utility>

#include "control/model/control_socket.hpp"
#include "control/model/event_log.hpp"
#include "control/model/target.hpp"
#include "runtime/device.hpp"

namespace mrc::control {

// The process that has the device's ports open, as a session sees it.
struct Owner {
  Owner(runtime::Device& started, Target controlled)
      : device(started), target(std::move(controlled)) {}
  virtual void apply(const State& state) = 0;

  runtime::Device& device;
  const Target target;
  const Instant started_at = runtime::Runner::now();
  EventLog events;

 protected:
  ~Owner() = default;
};

// Answers one caller until the caller disconnects, stays silent for a minute, or sends invalid
// JSON.
void serve_session(Owner& owner, ControlSocket& caller) noexcept;

}  // namespace mrc::control
