// All the engines (packet-processing loops) of a device. The group builds the engines on the
// device's ports and starts their threads. Locking the group locks every engine, which stops all
// packet processing.
#pragma once

#include <memory>
#include <vector>

#include "runtime/device_ports.hpp"
#include "runtime/plane_log.hpp"
#include "runtime/runner/engine_slot.hpp"

namespace mrc::runtime {

class EngineGroup : NonMovable {
 public:
  explicit EngineGroup(unsigned engines) : slots_(engines) {}

  // This takes registration_lock(), and then the engines' locks in the order of their indexes.
  void lock();
  void unlock();
  // This lock orders the changes to the memory regions, and stops no engine.
  EngineLock& registration_lock() { return registration_lock_; }

  size_t size() const { return slots_.size(); }
  auto begin() { return slots_.begin(); }
  auto end() { return slots_.end(); }
  EngineSlot& operator[](size_t index) { return slots_[index]; }
  size_t index_of(const EngineSlot& slot) const {
    return static_cast<size_t>(&slot - slots_.data());
  }

  // Returns the first engine. Besides serving its own QPs, that engine does the work that belongs
  // to no QP: neighbour discovery, endpoint operations and loop probes.
  EngineSlot& node_engine() { return slots_.front(); }

  // The caller of the next three functions holds the group's lock. start() comes first, is called
  // once, and needs open `ports`.
  void start(const config::DeviceConfig& config, DevicePorts& ports);
  // Returns the engine with the fewest QPs.
  EngineSlot& least_loaded();
  size_t qp_count() const;

  // These three functions may be called only after start(). policy() needs an engine's lock, and
  // the other two need none, because their answers never change. They ask the first engine, because
  // all engines give the same answer. The settings come from the config file, and the policy from a
  // controller.
  const transport::Settings& settings() const { return slots_.front().shared().settings; }
  const transport::Policy& policy() const { return slots_.front().shared().policy(); }
  // Returns how many EVs (entropy values, which select paths) the config file gives a QP, over all
  // planes, when its peer is as far away as the topology allows.
  size_t ev_count() const { return slots_.front().shared().configured_evs().back().size(); }

  // These two run as the process exits, and the caller holds no lock. The first sends the delayed
  // acknowledgements, and the second also stops the threads. If an engine's lock is not free within
  // 100 ms, they leave that engine and the later ones as they are, and return false.
  bool flush_at_exit() { return for_each_at_exit(&Runner::send_delayed_acks); }
  bool stop_at_exit() { return for_each_at_exit(&Runner::stop); }
  // Logs what the engines have carried, after stop_at_exit() has succeeded.
  void log_totals() noexcept;

 private:
  void log_sick_planes(EngineSlot& slot);
  bool for_each_at_exit(void (Runner::*step)());
  Runner::Setup thread_setup(unsigned index, const config::DeviceConfig& config,
                             DevicePorts& ports);

  EngineLock registration_lock_;
  std::vector<EngineSlot> slots_;
  // The directory records the remote nodes that are in use, with their next hops.
  transport::Directory directory_;
  PlaneLog plane_log_;
  // The exchange passes a received frame to the engine that has the frame's QP.
  std::unique_ptr<engine::Exchange> exchange_;
};

}  // namespace mrc::runtime
