#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/device_config.hpp"
#include "config/faults.hpp"
#include "ports/capture_port.hpp"
#include "ports/fault_port.hpp"
#include "ports/nic.hpp"
#include "runtime/engine_slot.hpp"
#include "runtime/local_link.hpp"

namespace mrc::runtime {

// The process's one MRC device. It comes to life in three steps, each as late as possible: its
// configuration is read, it claims its address, and its ports start. DPDK cannot be started twice,
// so the device then stays until the process ends.
class Device : NonMovable {
 public:
  using Lock = std::unique_lock<AllEnginesLock>;

  // Reads the environment and the config file on the first call. Throws if they are wrong.
  static Device& instance();

  // In the child of a process that was using it, the device is dead.
  bool forked() const { return forked_.load(std::memory_order_relaxed); }
  void refuse_forked() const {
    if (forked()) refuse();
  }

  // Both throw if forked(). Posting and polling stop one engine; everything below stops them all.
  std::unique_lock<EngineLock> lock(EngineSlot& slot) const {
    refuse_forked();
    return std::unique_lock(slot.lock);
  }
  Lock lock();
  std::span<EngineSlot> slots() { return slots_; }

  // Until claim(), a default device's address and ports are placeholders.
  const config::DeviceConfig& config() const { return config_; }
  const std::optional<std::string>& link_name() const { return link_name_; }
  void claim();
  const std::string& link_identity() const;
  transport::MemoryTable& memory() { return memory_; }

  // Before the start this is what the ports are expected to carry.
  uint32_t largest_path_mtu();

  void start();
  bool started() const { return started_; }

  // These need start().

  // Gives a default link whose other end has just started a moment to connect. It lets go of the
  // lock meanwhile.
  void await_link(Lock& held);
  EngineSlot& least_loaded_slot();
  size_t qp_count() const;
  const transport::EngineShared& shared() const { return *slots_[0].shared; }
  engine::Nic& nic() { return *nic_; }
  bool link_up(path::Plane plane) const {
    return nic_->port(0, plane).link() && !shared().policy.disabled_ports.contains(plane);
  }

 private:
  Device();
  [[noreturn]] static void refuse();
  void open_ports();
  void build_engine(unsigned index, const transport::Settings& settings);
  void start_runner(unsigned index);
  Duration ring_fill_time() const;
  Duration maintain(Instant now);
  void after_fork();
  void at_exit();
  [[gnu::destructor]] static void close_ports();

  static inline std::atomic<Device*> started_device_ = nullptr;

  std::atomic<bool> forked_ = false;
  std::optional<std::string> link_name_;  // of the default device
  config::DeviceConfig config_;
  std::vector<EngineSlot> slots_;
  AllEnginesLock all_locks_;
  std::vector<config::Faults> faults_;
  uint64_t seed_;
  transport::MemoryTable memory_;
  transport::Directory directory_;

  std::optional<uint32_t> expected_path_mtu_;
  std::unique_ptr<LocalLink> link_;
  bool started_ = false;
  std::exception_ptr start_failure_;
  Instant stop_awaiting_link_ = kNever;
  std::unique_ptr<engine::CaptureFile> capture_;
  std::unique_ptr<engine::Nic> nic_;
  std::unique_ptr<engine::FaultEpoch> fault_epoch_;
  std::unique_ptr<engine::Exchange> exchange_;
};

}  // namespace mrc::runtime
