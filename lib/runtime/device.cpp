#include "runtime/device.hpp"

#include <sys/random.h>

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "base/thread.hpp"
#include "base/units.hpp"
#include "host/checks.hpp"
#include "runtime/driver.hpp"
#include "runtime/port_mtus.hpp"

namespace mrc::runtime {
namespace {

uint64_t secret() {
  uint64_t value = 0;
  if (getrandom(&value, sizeof value, 0) != sizeof value) {
    throw Error(errno, "cannot get random numbers: {}", errno_text());
  }
  return value;
}

// DPDK seldom says what is wrong with the host, so the checks do. Most only explain a failure. But
// denied its device, or the memory for DMA, a driver carries on with a dead port, so those come
// first.
std::unique_ptr<engine::Nic> open_or_explain(const NicRequest& request) {
  const auto findings = host::check_set_up(host::Host::current(), request.config);
  const auto refuse_for = [&](std::optional<std::string_view> subject) {
    for (const host::Finding& finding : findings) {
      if (finding.verdict != host::Finding::Verdict::kFailure ||
          finding.subject != subject.value_or(finding.subject))
        continue;
      throw Error(finding.subject == "PCI" ? EINVAL : ENODEV, "{}. To mend it: {}", finding.text,
                  finding.remedy);
    }
  };
  for (const char* subject : {"PCI", "permissions", "memlock"}) refuse_for(subject);
  try {
    return open_nic(request);
  } catch (const Error& error) {
    log::debug(error.what());
    if (error.code() != EINVAL) refuse_for(std::nullopt);
    throw;
  }
}

// A link that is still training has no speed yet.
double assumed_speed_mbps(const config::PortConfig& port, uint32_t reported) {
  return reported == 0 && port.kind == config::PortConfig::Kind::kPci ? 100e3 : reported;
}

uint64_t fault_seed() {
  const auto text = environment("MRC_FAULT_SEED");
  if (!text) return secret() >> 32;
  const auto seed = config::parse_count(*text);
  if (!seed) throw Error(EINVAL, "MRC_FAULT_SEED is '{}'; it must be a whole number", *text);
  return *seed;
}

}  // namespace

Device& Device::instance() {
  static Device* const device = [] {
    auto* made = new Device;
    pthread_atfork(nullptr, nullptr, [] { instance().after_fork(); });
    if (std::atexit([] { instance().at_exit(); }) != 0) log::debug("no room for an exit handler");
    return made;
  }();
  return *device;
}

Device::Device()
    : link_name_(config::config_path() ? std::nullopt : std::optional(config::local_link_name())),
      config_(config::current_device_config()),
      slots_(config_.engines()),
      all_locks_(slots_),
      faults_(config::parse_faults(environment("MRC_FAULT").value_or(""), config_.ports.size())),
      seed_(fault_seed()),
      memory_(secret()) {}

void Device::refuse() {
  throw Error(EPERM, "the device belongs to the parent of this forked process; exec first");
}

Device::Lock Device::lock() {
  refuse_forked();
  return Lock(all_locks_);
}

// A child may have the device if its parent has not started it. The parent's claim stays its own.
void Device::after_fork() {
  EngineLock& first = slots_[0].lock;
  const bool was_free = !first.wanted() && first.try_lock();
  if (!was_free || nic_ || start_failure_) forked_ = true;
  if (link_ && !forked_) std::exchange(link_, nullptr)->abandon();
  if (was_free) first.unlock();
  if (capture_) capture_->abandon();
}

void Device::claim() {
  if (!link_name_ || link_) return;
  auto link = std::make_unique<LocalLink>(*link_name_);
  config::DeviceConfig claimed = config::local_device_config(link->path(), link->node());
  claimed.cores = config_.cores;
  config_ = std::move(claimed);
  link_ = std::move(link);
}

const std::string& Device::link_identity() const {
  static const std::string none;
  return link_ ? link_->identity() : none;
}

uint32_t Device::largest_path_mtu() {
  if (started_ || link_name_) return config_.largest_path_mtu();
  if (!expected_path_mtu_) expected_path_mtu_ = expected_path_mtu(config_);
  return *expected_path_mtu_;
}

void Device::start() {
  if (started_) return;
  if (start_failure_) std::rethrow_exception(start_failure_);
  claim();
  if (auto path = environment("MRC_PCAP")) {
    if (const size_t at = path->find("{pid}"); at != std::string::npos)
      path->replace(at, 5, std::to_string(getpid()));
    capture_ = std::make_unique<engine::CaptureFile>(
        *path,
        std::chrono::system_clock::now().time_since_epoch() - Runner::now().time_since_epoch());
  }
  try {
    open_ports();
  } catch (...) {
    start_failure_ = std::current_exception();
    throw;
  }
  started_ = true;
  started_device_ = this;
}

void Device::open_ports() {
  size_t held_frames = (slots_.size() - 1) * engine::HandOverRing::kCapacity;
  for (const config::Faults& faults : faults_) held_frames += faults.frames_held();
  nic_ =
      open_or_explain({config_, held_frames, [this] { return !link_ || link_->peer_present(); }});
  nic_->maintain(Runner::now());
  note_port_mtus(config_, *nic_);

  transport::Settings settings = config_.transport;
  double megabits = 0;
  for (config::PortConfig& port : config_.ports) {
    const engine::PortInfo& info = nic_->info(settings.planes());
    port.mtu = info.mtu;
    settings.port_mtu = std::min(settings.port_mtu, port.mtu);
    megabits += assumed_speed_mbps(port, nic_->speed_mbps(settings.planes()));
    settings.links.push_back(
        {port.next_hop.value_or(wire::MacAddress::broadcast()), info.mac, port.vlan});
  }
  settings.largest_path_mtu = config_.largest_path_mtu();
  if (megabits > 0) settings.congestion.bytes_per_second = megabits * 1e6 / 8;
  fault_epoch_ = std::make_unique<engine::FaultEpoch>(settings.dialect);
  exchange_ = std::make_unique<engine::Exchange>(config_.engines());
  if (link_) exchange_->replace_doorbell(0, link_->own_doorbell());

  for (unsigned index = 0; index < slots_.size(); ++index) build_engine(index, settings);
  for (unsigned index = 0; index < slots_.size(); ++index) start_runner(index);
}

void Device::build_engine(unsigned index, const transport::Settings& settings) {
  EngineSlot& slot = slots_[index];
  wire::FramePool& pool = nic_->pool(index);
  std::vector<engine::Port*> ports;
  for (path::Plane plane = 0; plane < settings.planes(); ++plane) {
    engine::Port* port = &nic_->port(index, plane);
    if (faults_[plane].any()) {
      // The two ends of a link may be given one seed, and must not fail in step.
      const uint64_t own_seed =
          mix(seed_) + index * path::kMaxPlanes + plane + mix(settings.address.bytes.back());
      port = slot.wrappers
                 .emplace_back(std::make_unique<engine::FaultPort>(*port, pool, faults_[plane],
                                                                   *fault_epoch_, own_seed))
                 .get();
    }
    if (capture_)
      port =
          slot.wrappers.emplace_back(std::make_unique<engine::CapturePort>(*port, *capture_)).get();
    ports.push_back(port);
  }
  slot.shared =
      std::make_unique<transport::EngineShared>(settings, memory_, directory_, pool, secret());
  slot.engine = std::make_unique<engine::Engine>(*slot.shared, pool, ports, *exchange_, index);
}

void Device::start_runner(unsigned index) {
  Runner::Setup setup;
  setup.doorbell = &exchange_->doorbell(index);
  if (link_) setup.peer_doorbell = &link_->peer_doorbell();
  // The program needs one core and the rest of the host another. Without a third, a thread that
  // spins would keep the program from its core for milliseconds, so it takes short naps instead.
  setup.always_spin =
      nic_->needs_spinning() && (!config_.cores.empty() || allowed_cores().size() > 2);
  if (!config_.cores.empty()) setup.core = config_.cores[index];
  setup.ring_fill_time = ring_fill_time();
  if (index == 0 && (capture_ || nic_->needs_maintenance()))
    setup.maintain = [this](Instant now) { return maintain(now); };
  EngineSlot& slot = slots_[index];
  slot.runner = std::make_unique<Runner>(*slot.engine, slot.lock, std::move(setup));
}

// How soon full frames at line rate overflow a receive ring that is not polled. A virtual device
// holds its sender back instead.
Duration Device::ring_fill_time() const {
  Duration shortest = Duration::max();
  for (path::Plane plane = 0; plane < config_.planes(); ++plane) {
    const config::PortConfig& port = config_.ports[plane];
    const double megabits = assumed_speed_mbps(port, nic_->speed_mbps(plane));
    if (port.kind == config::PortConfig::Kind::kVirtual || megabits == 0) continue;
    const double ring_bits = 8.0 * port.receive_descriptors * config_.largest_path_mtu();
    shortest = std::min(shortest, from_seconds(ring_bits / (megabits * 1e6)));
  }
  return shortest;
}

EngineSlot& Device::least_loaded_slot() {
  return *std::min_element(slots_.begin(), slots_.end(),
                           [](const EngineSlot& a, const EngineSlot& b) {
                             return a.engine->qp_count() < b.engine->qp_count();
                           });
}

size_t Device::qp_count() const {
  size_t count = 0;
  for (const EngineSlot& slot : slots_) count += slot.engine->qp_count();
  return count;
}

void Device::await_link(Lock& held) {
  const auto connecting = [&] {
    for (path::Plane plane = 0; link_ && plane < config_.ports.size(); ++plane) {
      if (!nic_->port(0, plane).link()) return link_->peer_present();
    }
    stop_awaiting_link_ = kNever;
    return false;
  };
  while (connecting() && Runner::now() < stop_awaiting_link_) {
    stop_awaiting_link_ = std::min(stop_awaiting_link_, Runner::now() + 2s);
    held.unlock();
    std::this_thread::sleep_for(1ms);
    held.lock();
  }
}

// On the first engine's thread, which has that one's lock.
Duration Device::maintain(Instant now) {
  AllEnginesLock others(slots().subspan(1));
  const std::lock_guard held(others);
  if (capture_) capture_->flush();
  return nic_->maintain(now);
}

// The program may be exiting from a signal handler that interrupted one of our calls, so the locks
// are not waited for long.
void Device::at_exit() {
  if (forked_) return;
  log::write_deferred();
  if (started_device_ == this) nic_->stop_monitoring();
  std::array<std::unique_lock<EngineLock>, config::kMostCores> held;
  for (size_t index = 0; index < slots_.size(); ++index) {
    EngineSlot& slot = slots_[index];
    if (!slot.lock.try_lock_for(100ms)) return;
    held[index] = std::unique_lock(slot.lock, std::adopt_lock);
    if (slot.runner) slot.runner->stop();
  }
  if (capture_) capture_->flush();
  if (link_) link_->leave();
}

// This runs after the program's exit handlers and destructors, which may still poll a CQ.
void Device::close_ports() {
  Device* const device = started_device_;
  if (device != nullptr && !device->forked()) device->nic_->close();
}

}  // namespace mrc::runtime
