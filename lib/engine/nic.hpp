#pragma once

#include <string>

#include "engine/port.hpp"
#include "path/plane.hpp"
#include "wire/address.hpp"

namespace mrc::engine {

struct PortInfo {
  std::string device;
  std::string driver;
  wire::MacAddress mac{};
  uint32_t mtu = 0;
  uint32_t speed_mbps = 0;  // 0 where there is no wire
};

// What the port itself has counted since it was opened.
struct PortLosses {
  uint64_t missed = 0;     // its receive ring was full
  uint64_t no_buffer = 0;  // the pool was empty
  uint64_t errors = 0;     // bad frames received, and frames that it could not send
};

// What a driver supplies: the ports of one device. An engine may use its own pool and ports while
// the others run; the rest is for when none does.
class Nic : Pinned {
 public:
  virtual ~Nic() = default;

  virtual wire::FramePool& pool(unsigned engine) = 0;
  virtual Port& port(unsigned engine, path::Plane plane) = 0;

  virtual const PortInfo& info(path::Plane plane) const = 0;
  virtual PortLosses losses(path::Plane plane) = 0;
  // Follows and mends the links. Returns how soon to be called again.
  virtual Duration maintain(Instant now) = 0;
  // Whether a receive ring overflows unless it is polled without pause.
  virtual bool needs_spinning() const = 0;
};

}  // namespace mrc::engine
