// The ports of a device, one on each plane (an independent network of the fabric). This class opens
// the driver's NIC, and wraps its ports with the fault injection that MRC_FAULT asks for and the
// packet capture that MRC_PCAP asks for.
#pragma once

#include <memory>
#include <vector>

#include "config/device_config.hpp"
#include "config/faults.hpp"
#include "ports/capture_port.hpp"
#include "ports/fault_port.hpp"
#include "ports/nic.hpp"
#include "runtime/local_link.hpp"

namespace mrc::runtime {

class DevicePorts : NonMovable {
 public:
  // Reads MRC_FAULT, and throws if it is wrong. `config` must outlive this object.
  explicit DevicePorts(config::DeviceConfig& config);

  // If this throws, it may be called again.
  void open_capture_file();
  // Loads the driver, starts the ports and writes their MTUs into the config. A process can call
  // this only once, even if the call throws. `link` is null except on the default device.
  void open(const LocalLink* link);
  bool are_open() const { return nic_ != nullptr; }

  void flush_capture();
  // A forked child calls this, so that it does not write its parent's frames to the file again.
  void abandon_capture();

  // The functions below need open ports.

  const engine::PortInfo& info(path::Plane plane) const { return nic_->info(plane); }
  uint32_t speed_mbps(path::Plane plane) const { return nic_->speed_mbps(plane); }
  bool has_link(path::Plane plane) const { return nic_->port(0, plane).link(); }
  // This may wait for a NIC's firmware, so the caller must hold no engine's lock.
  engine::PortLosses losses(path::Plane plane) { return nic_->losses(plane); }

  // Returns the config's settings, completed with the ports' MAC addresses, MTUs and speeds.
  transport::Settings transport_settings() const;
  wire::FramePool& pool(unsigned engine) { return nic_->pool(engine); }
  // Returns the engine's port on each plane, inside any fault and capture wrappers.
  std::vector<engine::Port*> wrap_for_engine(unsigned engine);

  bool need_spinning() const { return nic_->needs_spinning(); }
  // Returns how soon full frames at line rate overflow a receive ring that is not polled.
  Duration ring_fill_time() const;

  bool need_maintenance() const { return capture_ || nic_->needs_maintenance(); }
  // Does the ports' periodic work, and returns how soon to call again. No engine may run meanwhile.
  Duration maintain(Instant now);

  // These two functions shut the ports down, in this order, as the process exits.
  void stop_monitoring() { nic_->stop_monitoring(); }
  void close() { nic_->close(); }

 private:
  double assumed_speed_mbps(path::Plane plane) const;

  config::DeviceConfig& config_;
  std::vector<config::Faults> faults_;  // Each plane has one entry.
  uint64_t fault_seed_;
  std::unique_ptr<engine::CaptureFile> capture_;
  std::unique_ptr<engine::Nic> nic_;
  std::unique_ptr<engine::FaultEpoch> fault_epoch_;
  std::vector<std::unique_ptr<engine::Port>> wrappers_;
};

}  // namespace mrc::runtime
