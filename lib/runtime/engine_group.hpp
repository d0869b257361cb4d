// All the engines (packet-processing loops) of a device. The group builds the engines on the
// device's ports and starts their threads. Locking the group locks every engine, which stops all
// packet processing.
#pragma once

#include <memory>
#include <vector>

#include "runtime/device_ports.hpp"
#include "runtime/engine_slot.hpp"

namespace mrc::runtime {

class EngineGroup : NonMovable {
 public:
  explicit EngineGroup(unsigned engines) : slots_(engines) {}

  // The engines' locks are always taken in the order of their indexes.
  void lock();
  void unlock();

  size_t size() const { return slots_.size(); }
  auto begin() { return slots_.begin(); }
  auto end() { return slots_.end(); }

  // The first engine also serves the whole node: its neighbours, endpoint operations and probes.
  EngineSlot& node_engine() { return slots_.front(); }

  // The caller of these functions holds the group's lock. `link` is null except on the default
  // device.
  void start(const config::DeviceConfig& config, DevicePorts& ports, LocalLink* link,
             const transport::MemoryTable& memory);
  EngineSlot& least_loaded();
  size_t qp_count() const;

  // Every engine has the same settings, policy and number of EVs (entropy values, which select
  // paths).
  const transport::Settings& settings() const { return slots_.front().shared().settings; }
  const transport::Policy& policy() const { return slots_.front().shared().policy(); }
  size_t ev_count() const { return slots_.front().shared().configured_evs().back().size(); }

  // Stops the threads as the process exits, and then calls `last_work` with all engines still
  // locked. If an engine's lock stays taken, this function gives up without calling `last_work`.
  void stop_at_exit(const std::function<void()>& last_work);

 private:
  Runner::Setup thread_setup(unsigned index, const config::DeviceConfig& config, DevicePorts& ports,
                             LocalLink* link);

  std::vector<EngineSlot> slots_;
  transport::Directory directory_;
  std::unique_ptr<engine::Exchange> exchange_;
};

}  // namespace mrc::runtime
