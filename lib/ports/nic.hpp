// The interface that a driver implements: the Ethernet ports and frame pools of one device. The
// device has one port for each plane, which is one of the fabric's parallel networks.
//
// Each engine has its own pool and its own queues on every port, and may use them while other
// engines run.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/doorbell.hpp"
#include "engine/port.hpp"
#include "link/sharing.hpp"
#include "topology/plane.hpp"
#include "wire/address.hpp"

namespace mrc::engine {

// What a port is. `device` is its name in the config file, and `driver` names the driver behind it.
// `mtu` is the Ethernet MTU in bytes, which may be less than the config asked for.
struct PortInfo {
  std::string device;
  std::string driver;
  wire::MacAddress mac{};
  uint32_t mtu = 0;
};

// The losses that the port itself has counted since it was opened.
struct PortLosses {
  // Counts the frames that found the receive ring full.
  uint64_t missed = 0;
  // Counts the frames that found the pool empty.
  uint64_t no_buffer = 0;
  // Counts the bad frames received, and the frames that the port could not send.
  uint64_t errors = 0;
};

class Nic : NonMovable {
 public:
  virtual ~Nic() = default;

  virtual wire::FramePool& pool(unsigned engine) = 0;
  virtual Port& port(unsigned engine, path::Plane plane) = 0;

  virtual const PortInfo& info(path::Plane plane) const = 0;
  // Returns the speed that the config gives, or else the speed that the port reports. 0 means
  // unknown, as for a virtual port or a link that has not yet come up.
  virtual uint32_t speed_mbps(path::Plane plane) const = 0;
  // Returns whether the engines should poll without pause, to keep a receive ring from overflowing.
  // That is so if any port is a PCI NIC.
  virtual bool needs_spinning() const = 0;

  // Returns the doorbell that rings when a frame arrives, or null if an idle engine must poll.
  virtual Doorbell* doorbell() { return nullptr; }
  // Unless the result is empty, the doorbell rings for the ports only once after each call of it.
  virtual std::function<void()> doorbell_arming() { return {}; }
  // Returns the sockets of the ports that are kernel interfaces.
  virtual std::vector<int> sockets() const { return {}; }

  // These two return nothing unless other processes share the ports. The port then carries the
  // frames to and from those processes.
  virtual std::optional<transport::Sharing> sharing() const { return std::nullopt; }
  virtual Port* local_port(unsigned /*engine*/) { return nullptr; }

  // Returns whether the caller must call maintain(). Only shared-memory ports need that, to
  // follow their peers' coming and going. A thread in the driver looks after all other ports.
  virtual bool needs_maintenance() const = 0;
  // Does that work, and returns how soon to call again. Engines may be
  // running when the call begins. If the ports must be left alone, the function first calls
  // `stop_engines`, and no engine may run from then until the function returns.
  virtual Duration maintain(Instant now, const std::function<void()>& stop_engines) = 0;
  // This form is for a caller that knows that no engine is running.
  Duration maintain(Instant now) {
    return maintain(now, [] {});
  }

  // The next three functions may wait for a NIC's firmware, so the caller must hold no engine's
  // lock.
  virtual PortLosses losses(path::Plane plane) = 0;
  // Stops the driver's thread that watches the links. Call this when the process exits. The ports
  // still carry frames, but are no longer reset, and their links are no longer read.
  virtual void stop_monitoring() = 0;
  // Stops the PCI ports for good, as the last step of the process's exit. Other threads may still
  // be polling: every Port stays valid, and a closed port's link is down. If the application
  // started DPDK, closing is left to the application.
  virtual void close() = 0;
};

}  // namespace mrc::engine
