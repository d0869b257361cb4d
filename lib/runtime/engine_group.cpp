#include "runtime/engine_group.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/log.hpp"
#include "base/thread.hpp"
#include "runtime/secret.hpp"

namespace mrc::runtime {

void EngineGroup::lock() {
  registration_lock_.lock();
  for (EngineSlot& slot : slots_) slot.lock().lock();
}

// The registration lock is released last, so a child that is forked before the device starts, and
// finds that lock and the first engine's free, knows that all the locks are free. Warnings wait
// until then too, because writing them may block.
void EngineGroup::unlock() {
  bool has_warnings = false;
  for (size_t index = size(); index-- > 0;) has_warnings |= slots_[index].lock().unlock_silently();
  registration_lock_.unlock();
  if (has_warnings) log::write_deferred();
}

void EngineGroup::start(const config::DeviceConfig& config, DevicePorts& ports) {
  const transport::Settings settings = ports.transport_settings();
  exchange_ = std::make_unique<engine::Exchange>(
      config.engines(), settings.sharing ? transport::Sharing::kBitsInRange : 24);
  if (engine::Doorbell* shared = ports.doorbell()) exchange_->replace_doorbell(0, *shared);

  for (unsigned index = 0; index < size(); ++index) {
    wire::FramePool& pool = ports.pool(index);
    slots_[index].build(std::make_unique<transport::EngineShared>(settings, slots_[index].memory(),
                                                                  directory_, pool, secret()),
                        pool, ports.wrap_for_engine(index), *exchange_, index);
    slots_[index].engine().set_local_port(ports.local_port(index));
    log_sick_planes(slots_[index]);
    slots_[index].engine().set_qp_number_key(secret_key());
  }
  for (unsigned index = 0; index < size(); ++index)
    slots_[index].start_thread(thread_setup(index, config, ports));
}

void EngineGroup::log_sick_planes(EngineSlot& slot) {
  slot.shared().watch_planes([this, &slot](const wire::IpAddress& peer, path::Plane plane,
                                           const path::PlaneSymptom& symptom) {
    try {
      if (auto line = plane_log_.line_for(peer, plane, symptom, Runner::now()))
        slot.lock().warn_after_unlock(std::move(*line));
    } catch (const std::bad_alloc&) {
      // The transfer matters more than the line, and `mrc stat` still shows the symptom.
      return;
    }
  });
}

Runner::Setup EngineGroup::thread_setup(unsigned index, const config::DeviceConfig& config,
                                        DevicePorts& ports) {
  Runner::Setup setup;
  setup.doorbell = &exchange_->doorbell(index);
  if (index == 0) setup.arm_doorbell = ports.doorbell_arming();
  setup.senders_ring = ports.doorbell() != nullptr && !setup.arm_doorbell;
  // The program needs one core, and the rest of the host another. Without a third core, a spinning
  // thread would keep the program from running for milliseconds, so the thread sleeps briefly
  // between polls.
  setup.always_spin =
      ports.need_spinning() && (!config.cores.empty() || allowed_cores().size() > 2);
  if (!config.cores.empty()) setup.core = config.cores[index];
  setup.ring_fill_time = ports.ring_fill_time();
  if (index == 0 && ports.need_maintenance()) {
    setup.maintain = [this, &ports](Instant now) {
      std::unique_lock held(*this, std::defer_lock);
      return ports.maintain(now, [&held] { held.lock(); });
    };
  }
  return setup;
}

EngineSlot& EngineGroup::least_loaded() {
  return *std::ranges::min_element(slots_, {},
                                   [](const EngineSlot& slot) { return slot.engine().qp_count(); });
}

size_t EngineGroup::qp_count() const {
  size_t count = 0;
  for (const EngineSlot& slot : slots_) count += slot.engine().qp_count();
  return count;
}

// The program may be exiting from a signal handler that interrupted one of this library's calls, so
// the wait for each lock is short.
bool EngineGroup::for_each_at_exit(void (Runner::*step)()) {
  for (EngineSlot& slot : slots_) {
    if (!slot.lock().try_lock_for(100ms)) return false;
    const std::lock_guard held(slot.lock(), std::adopt_lock);
    if (slot.is_running()) (slot.runner().*step)();
  }
  return true;
}

void EngineGroup::log_totals() noexcept try {
  if (!log::informing()) return;
  uint64_t sent = 0;
  uint64_t received = 0;
  uint64_t resent = 0;
  for (EngineSlot& slot : slots_) {
    const transport::Counters& counters = slot.shared().counters;
    sent += counters.total(&transport::PlaneCounters::bytes_sent) - counters.bytes_resent;
    received += counters.total(&transport::PlaneCounters::bytes_received);
    resent += counters.packets_resent;
  }
  log::info(fmt::format("mrc0 sent {} bytes, received {} bytes, and resent {} packets", sent,
                        received, resent));
} catch (const std::exception&) {
  return;  // There is no memory for the line.
}

}  // namespace mrc::runtime
