#pragma once

#include <string>

#include "engine/port.hpp"
#include "topology/plane.hpp"
#include "wire/address.hpp"

namespace mrc::engine {

struct PortInfo {
  std::string device;
  std::string driver;
  wire::MacAddress mac{};
  uint32_t mtu = 0;
};

// What the port itself has counted since it was opened.
struct PortLosses {
  uint64_t missed = 0;     // its receive ring was full
  uint64_t no_buffer = 0;  // the pool was empty
  uint64_t errors = 0;     // bad frames received, and frames that it could not send
};

// What a driver supplies: the ports of one device. An engine may use its own pool and ports while
// the others run.
class Nic : NonMovable {
 public:
  virtual ~Nic() = default;

  virtual wire::FramePool& pool(unsigned engine) = 0;
  virtual Port& port(unsigned engine, path::Plane plane) = 0;

  virtual const PortInfo& info(path::Plane plane) const = 0;
  // It is 0 where there is no wire, or the link has not yet come up.
  virtual uint32_t speed_mbps(path::Plane plane) const = 0;
  // Whether a receive ring overflows unless it is polled without pause.
  virtual bool needs_spinning() const = 0;

  // memif ports connect and reconnect in maintain(), while no engine runs. It returns how soon to
  // be called again. A thread of the driver's looks after all other ports.
  virtual bool needs_maintenance() const = 0;
  virtual Duration maintain(Instant now) = 0;

  // These may wait for a NIC's firmware, so the caller must hold no engine's lock.
  virtual PortLosses losses(path::Plane plane) = 0;
  // For the end of the process. The ports carry frames until they are closed.
  virtual void stop_monitoring() = 0;
  virtual void close() = 0;
};

}  // namespace mrc::engine
