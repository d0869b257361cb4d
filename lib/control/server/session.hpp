#pragma once

#include <utility>

#include "control/channel.hpp"
#include "control/event_log.hpp"
#include "control/target.hpp"
#include "engine/device.hpp"

namespace mrc::control {

// The process that has the ports, as its callers see it.
struct Owner {
  Owner(engine::Device& started, Target its) : device(started), target(std::move(its)) {}
  virtual void follow(const State& state) = 0;

  engine::Device& device;
  const Target target;
  const Instant started_at = engine::Runner::now();
  EventLog events;

 protected:
  ~Owner() = default;
};

// Answers one caller until it leaves, falls silent or talks nonsense.
void converse(Owner& owner, Channel& caller) noexcept;

}  // namespace mrc::control
