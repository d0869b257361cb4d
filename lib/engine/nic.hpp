#pragma once

#include "engine/port.hpp"
#include "path/plane.hpp"

namespace mrc::engine {

// What a driver supplies: the ports of one device. One thread at a time may use it.
class Nic : Pinned {
 public:
  virtual ~Nic() = default;

  virtual wire::FramePool& pool() = 0;
  virtual Port& port(path::Plane plane) = 0;
  virtual const PortInfo& info(path::Plane plane) const = 0;

  // Follows and mends the links, between bursts. Returns how soon to be called again.
  virtual Duration maintain(Instant now) = 0;
  // Whether a receive ring overflows unless it is polled without pause.
  virtual bool needs_spinning() const = 0;
};

}  // namespace mrc::engine
