// The ports of a device, one on each plane (an independent network of the fabric). This class opens
// the driver's NIC, and wraps its ports with the fault injection that MRC_FAULT asks for and the
// packet capture that MRC_PCAP asks for.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "config/device_config.hpp"
#include "config/faults.hpp"
#include "ports/capture_port.hpp"
#include "ports/fault_port.hpp"
#include "ports/nic.hpp"
#include "ports/ring/local_link.hpp"

namespace mrc::runtime {

class DevicePorts : NonMovable {
 public:
  // Reads MRC_FAULT, and throws if the variable is malformed. `config` must outlive this object.
  explicit DevicePorts(config::DeviceConfig& config);

  // Throws EMFILE unless the process has enough free descriptors to open and connect the ports.
  // Call this before open(), which cannot be tried again once the program has closed some files.
  void check_descriptors() const;
  // Throws that error only if the hard limit is too low, so that closing files cannot help.
  void check_descriptor_limit() const;
  // Creates the file that MRC_PCAP names, if any. Call this before open(). Unlike open(), this step
  // may be tried again after a failure.
  void open_capture_file();
  // Starts the ports, or attaches to the server that has them, and writes their MTUs into the
  // config. A process can call this only once, even if the call throws. `link` is the default
  // device's shared-memory link, and is null on any other device.
  void open(const ring::LocalLink* link);
  // Acts like open() for `mrc serve`, whose `threads` share out the ports (see NicRequest).
  // `in_libmrc` is as for beside_libmrc().
  void open_for_server(unsigned threads, const void* in_libmrc);
  bool are_open() const { return nic_ != nullptr; }

  void flush_capture();
  // A forked child calls this, so that it does not write its parent's frames to the file again.
  void abandon_capture();

  // Call the functions below only after open() has succeeded.

  const engine::PortInfo& info(path::Plane plane) const { return nic_->info(plane); }
  uint32_t speed_mbps(path::Plane plane) const { return nic_->speed_mbps(plane); }
  bool has_link(path::Plane plane) const { return nic_->port(0, plane).link(); }
  // Returns the NIC's own counts of dropped frames. The call may wait for the NIC's firmware, so
  // the caller must hold no engine's lock.
  engine::PortLosses losses(path::Plane plane) { return nic_->losses(plane); }

  // Returns the config's settings, completed with the ports' MAC addresses, MTUs and speeds.
  transport::Settings transport_settings() const;
  wire::FramePool& pool(unsigned engine) { return nic_->pool(engine); }
  // Returns the engine's port on each plane, inside any fault and capture wrappers. Each call makes
  // new wrappers, so call this once for each engine.
  std::vector<engine::Port*> wrap_for_engine(unsigned engine);
  engine::Port& wrap(unsigned engine, path::Plane plane);
  // These three are as in engine::Nic.
  engine::Port* local_port(unsigned engine) { return nic_->local_port(engine); }
  engine::Doorbell* doorbell() { return nic_->doorbell(); }
  std::function<void()> doorbell_arming() { return nic_->doorbell_arming(); }

  // Returns whether the ports should be polled without pause, as a PCI NIC's should.
  bool need_spinning() const { return nic_->needs_spinning(); }
  // Returns how long the smallest receive ring can go unpolled before full-size frames at line rate
  // overflow it. The result is Duration::max() if no port both can overflow and has a known speed.
  Duration ring_fill_time() const;

  bool need_maintenance() const { return capture_ || nic_->needs_maintenance(); }
  // Does the periodic work, such as flushing the capture file and reconnecting shared-memory ports,
  // and returns how soon to call again. `stop_engines` is as for engine::Nic::maintain().
  Duration maintain(Instant now, const std::function<void()>& stop_engines);

  // These two functions shut the ports down, in this order, as the process exits. engine::Nic
  // describes them. The caller must hold no engine's lock.
  void stop_monitoring() { nic_->stop_monitoring(); }
  void close() { nic_->close(); }

 private:
  unsigned descriptors_needed() const;
  size_t frames_held() const;
  void use(std::unique_ptr<engine::Nic> nic);
  // Returns the port's reported speed, or 100 Gb/s for a PCI port that reports no speed yet.
  double assumed_speed_mbps(path::Plane plane) const;

  config::DeviceConfig& config_;
  std::vector<config::Faults> faults_;  // Each plane has one entry.
  uint64_t fault_seed_;
  std::unique_ptr<engine::CaptureFile> capture_;
  std::unique_ptr<engine::Nic> nic_;
  // All the ports time their injected outages from this shared starting point.
  std::unique_ptr<engine::FaultEpoch> fault_epoch_;
  std::vector<std::unique_ptr<engine::Port>> wrappers_;
};

}  // namespace mrc::runtime
