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
#include "ports/ring/local_link.hpp"
#include "runtime/device_ports.hpp"
#include "runtime/engine_group.hpp"

namespace mrc::runtime {

// The device is set up in three steps, each as late as possible: instance() reads the config,
// claim() gives a default device its address, and start() starts the ports and engines. DPDK cannot
// be started twice, so the device then stays until the process ends.
class Device : NonMovable {
 public:
  using Lock = std::unique_lock<EngineGroup>;

  // Reads the environment and the config file on the first call. Throws if they are wrong.
  static Device& instance();

  // Returns true in a child that was forked after the device had started, or while another thread
  // held the device's lock. The device is unusable in such a child.
  bool forked() const { return forked_.load(std::memory_order_relaxed); }
  void refuse_forked() const {
    if (forked()) refuse();
  }

  // Locks one engine, for posting and polling. Throws if forked().
  std::unique_lock<EngineLock> lock(EngineSlot& slot) const {
    refuse_forked();
    return std::unique_lock(slot.lock());
  }
  // Locks every engine, which is called "the device's lock". Throws if forked(). The functions
  // below take no lock themselves. Hold the device's lock to change the device, as start() does.
  // Any one engine's lock is enough to read what the engines share.
  Lock lock();
  // Locks only the first engine, so that a query stops no other. That is also enough for claim(),
  // reclaim() and largest_path_mtu(), which change nothing once other engines run.
  std::unique_lock<EngineLock> lock_for_query() { return lock(engines_.node_engine()); }
  // Takes the lock under which memory is registered (see registration.hpp), which stops no engine.
  std::unique_lock<EngineLock> lock_for_registration() {
    refuse_forked();
    return std::unique_lock(engines_.registration_lock());
  }

  EngineGroup& engines() { return engines_; }
  DevicePorts& ports() { return ports_; }

  // Until claim(), a default device's address and ports are placeholders.
  const config::DeviceConfig& config() const { return config_; }
  // Returns the name of the default device's shared-memory link, which MRC_LINK sets. A device with
  // a config file has no such name.
  const std::optional<std::string>& link_name() const { return link_name_; }
  // Takes a free end of the shared-memory link, which decides the device's address. Throws
  // EBUSY if other processes have all the ends. A device with a config file has nothing to claim.
  void claim();
  // Returns which end of the link this process has claimed, if any.
  std::optional<unsigned> link_end() const {
    return link_ ? std::optional(link_->end()) : std::nullopt;
  }
  // In a forked child, tries to claim the end that the parent had. Returns whether this process now
  // has that end.
  bool reclaim(unsigned end);
  // Returns a string that is the same at all ends of the shared-memory link, and unique to that
  // link. The string is empty before claim(), and on a device with a config file.
  const std::string& link_identity() const;

  // Returns the largest path MTU, in bytes, that the ports carry. Before start() the result is a
  // prediction, which can take seconds to make (see port_mtus.hpp).
  uint32_t largest_path_mtu();

  // Calls claim(), and starts the ports and engines unless they have started. If the ports or
  // engines fail to start, every later call throws the same error.
  void start();
  bool started() const { return started_; }

  // Returns whether the plane's port has its link up and no controller has disabled the port. The
  // device must have started.
  bool link_up(path::Plane plane) const {
    return ports_.has_link(plane) && !engines_.policy().disabled_ports.contains(plane);
  }
  // Returns whether the ports started so lately that their links may still be training, and none
  // has been lost since. The device must have started.
  bool links_may_be_training();

 private:
  Device();
  // Throws the error that a forked child gets.
  [[noreturn]] static void refuse();
  void after_fork();
  void use_link(std::unique_ptr<ring::LocalLink> link);
  // flush_at_exit() is an ordinary exit handler, and leaves the device running, because the
  // program's other handlers and destructors may still use it. stop_at_exit() runs after all of
  // those.
  void flush_at_exit();
  void stop_at_exit();
  [[gnu::destructor]] static void schedule_stop();

  // This is null until instance() has made the device.
  static inline std::atomic<Device*> existing_ = nullptr;

  std::atomic<bool> forked_ = false;
  std::optional<std::string> link_name_;
  config::DeviceConfig config_;
  std::unique_ptr<ring::LocalLink> link_;
  DevicePorts ports_;
  EngineGroup engines_;

  std::optional<uint32_t> expected_path_mtu_;
  std::atomic<bool> started_ = false;
  Instant started_at_;
  std::exception_ptr start_failure_;
};

}  // namespace mrc::runtime
