#include "runtime/device.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/thread.hpp"
#include "runtime/port_mtus.hpp"
#include "runtime/process_exit.hpp"
#include "runtime/secret.hpp"

namespace mrc::runtime {

Device& Device::instance() {
  static Device* const device = [] {
    auto* made = new Device;
    pthread_atfork(nullptr, nullptr, [] { instance().after_fork(); });
    if (std::atexit([] { instance().flush_at_exit(); }) != 0)
      log::debug("cannot register the exit handler that sends delayed acknowledgements");
    existing_ = made;
    return made;
  }();
  return *device;
}

Device::Device()
    : link_name_(config::config_path() ? std::nullopt : std::optional(config::local_link_name())),
      config_(config::current_device_config()),
      ports_(config_),
      engines_(config_.engines()) {
  engines_.node_engine().memory().set_key(secret_key());
}

void Device::refuse() {
  throw Error(EPERM, "the device belongs to the parent of this forked process; exec first");
}

Device::Lock Device::lock() {
  refuse_forked();
  return Lock(engines_);
}

// A child may use the device if the parent had not started it. The parent keeps its claim on the
// default link, so the child must make a claim of its own.
void Device::after_fork() {
  const NoCancellation no_cancellation;
  const auto is_free = [](EngineLock& lock) {
    return !lock.wanted() && std::unique_lock(lock, std::try_to_lock);
  };
  if (!is_free(engines_.registration_lock()) || !is_free(engines_.node_engine().lock()) ||
      ports_.are_open() || start_failure_)
    forked_ = true;
  if (link_ && !forked_) link_.reset();
  // With the parent's key, the child would issue the same lkeys and rkeys as the parent.
  try {
    if (!forked_) engines_.node_engine().memory().set_key(secret_key());
  } catch (const std::exception&) {
    forked_ = true;
  }
  ports_.abandon_capture();
}

void Device::claim() {
  if (link_name_ && !link_) use_link(std::make_unique<ring::LocalLink>(*link_name_, std::nullopt));
}

// The short wait is for a parent that exits straight after the fork, as a daemon's does.
bool Device::reclaim(unsigned end) {
  for (const Instant deadline = Runner::now() + 100ms; link_name_ && !link_;) {
    try {
      use_link(std::make_unique<ring::LocalLink>(*link_name_, end));
    } catch (const Error& error) {
      if (error.code() != EBUSY) throw;
      if (Runner::now() > deadline) return false;
      std::this_thread::sleep_for(2ms);
    }
  }
  return link_end() == end;
}

void Device::use_link(std::unique_ptr<ring::LocalLink> link) {
  config::DeviceConfig claimed = config::local_device_config(link->end());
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
  ports_.check_descriptors();
  ports_.open_capture_file();
  end_process_with_program();
  try {
    ports_.open(link_.get());
    engines_.start(config_, ports_);
  } catch (...) {
    start_failure_ = std::current_exception();
    throw;
  }
  started_at_ = Runner::now();
  started_ = true;
}

bool Device::links_may_be_training() {
  constexpr Duration kLongestTraining = 10s;
  const transport::Counters& counters = engines_.node_engine().shared().counters;
  return Runner::now() - started_at_ < kLongestTraining &&
         counters.total(&transport::PlaneCounters::links_lost) == 0;
}

void Device::flush_at_exit() {
  if (forked_) return;
  const NoCancellation no_cancellation;
  log::write_deferred();
  if (engines_.flush_at_exit()) ports_.flush_capture();
}

void Device::stop_at_exit() {
  if (forked_) return;
  log::write_deferred();
  if (started_) ports_.stop_monitoring();
  const bool stopped = engines_.stop_at_exit();
  if (started_) ports_.close();
  if (!stopped) return;
  if (started_) engines_.log_totals();
  ports_.flush_capture();
  if (link_) link_->leave();
}

void Device::schedule_stop() {
  run_last_at_exit([] {
    if (Device* const device = existing_) device->stop_at_exit();
  });
}

}  // namespace mrc::runtime
