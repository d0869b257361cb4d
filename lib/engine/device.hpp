#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "config/device_config.hpp"
#include "config/faults.hpp"
#include "engine/capture_port.hpp"
#include "engine/fault_port.hpp"
#include "engine/local_link.hpp"
#include "engine/nic.hpp"
#include "engine/runner.hpp"

namespace mrc::engine {

// The process's one MRC device. It comes to life in three steps, each as late as possible: its
// configuration is read, it claims its address, and its ports start. DPDK cannot be started twice,
// so the device then stays until the process ends.
class Device : Pinned {
 public:
  // Reads the environment and the config file on the first call. Throws if they are wrong.
  static Device& instance();

  // In the child of a process that was using it, the device is dead.
  bool forked() const { return forked_.load(std::memory_order_relaxed); }
  void refuse_forked() const;

  // Everything below needs this lock. Throws if forked().
  std::unique_lock<EngineLock> lock();

  // Until claim(), a default device's address and ports are placeholders.
  const config::DeviceConfig& config() const { return config_; }
  void claim();
  const std::string& link_identity() const;

  transport::MemoryTable& memory() { return memory_; }

  void start();
  bool started() const { return runner_ != nullptr; }
  // These need start().
  // Gives a default link whose other end has just started a moment to connect. It lets go of the
  // lock meanwhile.
  void await_link(std::unique_lock<EngineLock>& held);
  Engine& engine() { return *engine_; }
  Runner& runner() { return *runner_; }
  const transport::Context& context() const { return *context_; }
  const PortInfo& port_info(path::Plane plane) const { return nic_->info(plane); }

 private:
  Device();

  void open_ports();
  std::vector<Port*> wrap_ports();
  Duration maintain(Instant now);
  void after_fork();
  void at_exit();

  EngineLock lock_;
  std::atomic<bool> forked_ = false;
  std::optional<std::string> link_name_;  // of the default device
  config::DeviceConfig config_;
  std::vector<config::Faults> faults_;
  uint64_t seed_;
  transport::MemoryTable memory_;
  std::unique_ptr<LocalLink> link_;
  std::exception_ptr start_failure_;
  Instant stop_awaiting_link_ = kNever;
  std::unique_ptr<CaptureFile> capture_;
  std::unique_ptr<Nic> nic_;
  std::unique_ptr<FaultEpoch> fault_epoch_;
  std::vector<std::unique_ptr<Port>> wrappers_;
  std::unique_ptr<transport::Context> context_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Runner> runner_;
};

}  // namespace mrc::engine
