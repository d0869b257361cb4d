// The process's one MRC device, mrc0. It ties together the config, the ports and the engines (the
// packet-processing loops), and takes them through their start, a fork and the process's exit.
//
// The device has one port on each plane, which is an independent network of the fabric. Without a
// config file it is the "default device", whose ports are a shared-memory link within this host.
#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "config/device_config.hpp"
#include "runtime/device_ports.hpp"
#include "runtime/engine_group.hpp"
#include "runtime/local_link.hpp"

namespace mrc::runtime {

// The device is set up in three steps, each as late as possible: instance() reads the config,
// claim() assigns the address, and start() starts the ports and engines. DPDK cannot be started
// twice, so the device then stays until the process ends.
class Device : NonMovable {
 public:
  using Lock = std::unique_lock<EngineGroup>;

  // Reads the environment and the config file on the first call. Throws if they are wrong.
  static Device& instance();

  // Returns true in a child that was forked after the device had started, or during one of the
  // device's calls. The device is unusable in such a child.
  bool forked() const { return forked_.load(std::memory_order_relaxed); }
  void refuse_forked() const {
    if (forked()) refuse();
  }

  // The first overload locks one engine, for posting and polling. The second locks every engine,
  // and is "the device's lock", which callers of the functions below hold. Both throw if forked().
  std::unique_lock<EngineLock> lock(EngineSlot& slot) const {
    refuse_forked();
    return std::unique_lock(slot.lock());
  }
  Lock lock();

  EngineGroup& engines() { return engines_; }
  DevicePorts& ports() { return ports_; }
  transport::MemoryTable& memory() { return memory_; }

  // Until claim(), a default device's address and ports are placeholders.
  const config::DeviceConfig& config() const { return config_; }
  // Only the default device has a link name, which MRC_LINK sets.
  const std::optional<std::string>& link_name() const { return link_name_; }
  // Takes a free end of the default device's link. A configured device has nothing to claim.
  void claim();
  const std::string& link_identity() const;

  // Before start(), this returns the path MTU that the ports are expected to carry.
  uint32_t largest_path_mtu();

  void start();
  bool started() const { return started_; }

  // The next two functions need a started device. A link that a controller has disabled counts as
  // down.
  bool link_up(path::Plane plane) const {
    return ports_.has_link(plane) && !engines_.policy().disabled_ports.contains(plane);
  }
  // If the other end of the default link has only just started, this waits up to 2 s for the ports
  // to connect. It releases the lock meanwhile.
  void await_link(Lock& held);

 private:
  Device();
  [[noreturn]] static void refuse();
  void after_fork();
  void at_exit();
  [[gnu::destructor]] static void close_ports();

  static inline std::atomic<Device*> started_device_ = nullptr;

  std::atomic<bool> forked_ = false;
  std::optional<std::string> link_name_;
  config::DeviceConfig config_;
  std::unique_ptr<LocalLink> link_;
  transport::MemoryTable memory_;
  DevicePorts ports_;
  EngineGroup engines_;

  std::optional<uint32_t> expected_path_mtu_;
  bool started_ = false;
  std::exception_ptr start_failure_;
  Instant stop_awaiting_link_ = kNever;
};

}  // namespace mrc::runtime
