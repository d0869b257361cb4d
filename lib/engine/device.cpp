#include "engine/device.hpp"

#include <sys/random.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "config/units.hpp"
#include "engine/driver.hpp"

namespace mrc::engine {
namespace {

uint64_t secret() {
  uint64_t value = 0;
  if (getrandom(&value, sizeof value, 0) != sizeof value) {
    throw Error(errno, "cannot get random numbers: {}", errno_text());
  }
  return value;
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

Device::Device() : seed_(fault_seed()), memory_(secret()) {
  if (const auto path = config::config_path()) {
    config_ = config::read_device_config(*path);
  } else {
    link_name_ = config::local_link_name();
    config_ = config::local_device_config("", 0);
  }
  faults_ = config::parse_faults(environment("MRC_FAULT").value_or(""), config_.ports.size());
}

void Device::refuse_forked() const {
  if (forked()) {
    throw Error(EPERM, "the device belongs to the parent of this forked process; exec first");
  }
}

std::unique_lock<EngineLock> Device::lock() {
  refuse_forked();
  return std::unique_lock(lock_);
}

// A child may have the device if its parent has not started it. The parent's claim stays its own.
void Device::after_fork() {
  const bool was_free = !lock_.wanted() && lock_.try_lock();
  if (!was_free || nic_ || start_failure_) forked_ = true;
  if (link_ && !forked_) std::exchange(link_, nullptr)->abandon();
  if (was_free) lock_.unlock();
  if (capture_) capture_->abandon();
}

void Device::claim() {
  if (!link_name_ || link_) return;
  link_ = std::make_unique<LocalLink>(*link_name_);
  config_ = config::local_device_config(link_->path(), link_->node());
}

const std::string& Device::link_identity() const {
  static const std::string none;
  return link_ ? link_->identity() : none;
}

void Device::start() {
  if (started()) return;
  if (start_failure_) std::rethrow_exception(start_failure_);
  claim();
  if (const auto path = environment("MRC_PCAP")) {
    capture_ =
        std::make_unique<CaptureFile>(*path, std::chrono::system_clock::now().time_since_epoch() -
                                                 Runner::now().time_since_epoch());
  }
  try {
    open_ports();
  } catch (...) {
    start_failure_ = std::current_exception();
    throw;
  }
}

void Device::open_ports() {
  size_t held_by_faults = 0;
  for (const config::Faults& faults : faults_) held_by_faults += faults.frames_held();
  nic_ = open_nic({config_, held_by_faults, [this] { return !link_ || link_->peer_present(); }});

  transport::Settings settings = config_.transport;
  for (const config::PortConfig& port : config_.ports) {
    settings.links.push_back({port.next_hop.value_or(wire::MacAddress::broadcast()),
                              nic_->info(settings.planes()).mac, port.vlan});
  }
  context_ = std::make_unique<transport::Context>(settings, memory_, nic_->pool(), secret());
  engine_ =
      std::make_unique<Engine>(*context_, nic_->pool(), wrap_ports(), config_.largest_path_mtu());
  maintain(Runner::now());

  Runner::Setup setup;
  if (link_) {
    setup.own_doorbell = &link_->own_doorbell();
    setup.peer_doorbell = &link_->peer_doorbell();
  }
  setup.always_spin = nic_->needs_spinning();
  setup.cores = config_.cores;
  setup.maintain = [this](Instant now) { return maintain(now); };
  runner_ = std::make_unique<Runner>(*engine_, lock_, std::move(setup));
}

std::vector<Port*> Device::wrap_ports() {
  fault_epoch_ = std::make_unique<FaultEpoch>(config_.transport.dialect);
  std::vector<Port*> ports;
  for (path::Plane plane = 0; plane < context_->settings.planes(); ++plane) {
    Port* port = &nic_->port(plane);
    if (faults_[plane].any()) {
      // The two ends of a link may be given one seed, and must not fail in step.
      const uint64_t seed = mix(seed_) + plane + mix(config_.transport.address.bytes.back());
      wrappers_.push_back(
          std::make_unique<FaultPort>(*port, nic_->pool(), faults_[plane], *fault_epoch_, seed));
      port = wrappers_.back().get();
    }
    if (capture_) {
      wrappers_.push_back(std::make_unique<CapturePort>(*port, *capture_));
      port = wrappers_.back().get();
    }
    ports.push_back(port);
  }
  return ports;
}

void Device::await_link(std::unique_lock<EngineLock>& held) {
  const auto connecting = [&] {
    for (path::Plane plane = 0; link_ && plane < context_->settings.planes(); ++plane) {
      if (!nic_->info(plane).link_up) return link_->peer_present();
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

Duration Device::maintain(Instant now) {
  const Duration interval = nic_->maintain(now);
  for (path::Plane plane = 0; plane < context_->settings.planes(); ++plane) {
    engine_->set_link(plane, nic_->info(plane).link_up);
  }
  if (capture_) capture_->flush();
  return interval;
}

// The program may be exiting from a signal handler that interrupted one of our calls, so the lock
// is not waited for long.
void Device::at_exit() {
  if (forked_) return;
  if (!lock_.try_lock_for(100ms)) return;
  const std::lock_guard held(lock_, std::adopt_lock);
  if (runner_) runner_->stop();
  if (capture_) capture_->flush();
  if (link_) link_->leave();
}

}  // namespace mrc::engine
