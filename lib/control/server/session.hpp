#pragma once

#include <utility>

#include "control/model/control_socket.hpp"
#include "control/model/event_log.hpp"
#include "control/model/target.hpp"
#include "runtime/device.hpp"

namespace mrc::control {

// The process that has the ports, as its callers see it.
struct Owner {
  Owner(runtime::Device& started, Target its) : device(started), target(std::move(its)) {}
  virtual void apply(const State& state) = 0;

  runtime::Device& device;
  const Target target;
  const Instant started_at = runtime::Runner::now();
  EventLog events;

 protected:
  ~Owner() = default;
};

// Answers one caller until it leaves, falls silent or talks nonsense.
void converse(Owner& owner, ControlSocket& caller) noexcept;

}  // namespace mrc::control
