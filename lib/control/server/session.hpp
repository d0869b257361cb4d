// Serves the requests of one connection to a process's control socket. Each connection has its own
// thread. A request to apply new profiles and denials, or to send the endpoint operations of
// mrc_ctl.h, needs the rights that Target::check_authority() checks. Status queries, and the probes
// of `mrc doctor` and `mrc map`, are open to every caller that may connect, which is the process's
// own user and root.
#pragma once

#include <utility>

#include "control/model/control_socket.hpp"
#include "control/model/event_log.hpp"
#include "control/model/target.hpp"
#include "runtime/device.hpp"

namespace mrc::control {

// What a session needs from its own process, which "owns" the device because it has the ports open.
// The control server in service.cpp implements this interface.
struct Owner {
  Owner(runtime::Device& started, Target controlled)
      : device(started), target(std::move(controlled)) {}
  // Makes every engine use the profiles, disabled ports and denials in `state`. Several sessions
  // may call this at once, holding no lock.
  virtual void apply(const State& state) = 0;

  runtime::Device& device;
  const Target target;
  // A request that needs the ports' links waits for them only during the first seconds after this
  // time (see kLongestLinkWait).
  const Instant started_at = runtime::Runner::now();
  // The log records when the process's QPs judge a path bad, or good again.
  EventLog events;

 protected:
  ~Owner() = default;
};

// Answers one caller until the caller disconnects, stays silent for a minute, or sends invalid
// JSON. A request that fails gets a reply with the error, and the session goes on.
void serve_session(Owner& owner, ControlSocket& caller) noexcept;

}  // namespace mrc::control
