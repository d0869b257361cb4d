#include "serve/server.hpp"

#include <sys/prctl.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/thread.hpp"
#include "control/model/policy.hpp"
#include "control/model/store.hpp"
#include "ports/shared/shared_interfaces.hpp"
#include "runtime/secret.hpp"

namespace mrc::serve {
namespace {

constexpr Duration kLinkInterval = 5ms;
constexpr Duration kStateInterval = 100ms;
constexpr Duration kLastFramesWait = 50ms;
// A forwarder that has no core to itself sleeps between polls when it is idle, and longer once the
// host has been idle for a while.
constexpr Duration kSpinAfterFrame = 50us;
constexpr Duration kShortNap = 30us;
constexpr Duration kLongNapAfter = 1s;
constexpr Duration kLongNap = 500us;

Instant time_now() { return std::chrono::steady_clock::now(); }

// The key `cores` is for the clients' engines, and would give each port that many queues.
config::DeviceConfig without_engines(config::DeviceConfig config) {
  config.cores.clear();
  return config;
}

}  // namespace

Server::Server(config::DeviceConfig config, const std::vector<unsigned>& cores,
               const Entrance::Permissions& permissions, const void* in_libmrc)
    : target_{without_engines(std::move(config)), std::nullopt},
      entrance_(std::in_place, target_.config, permissions),
      ports_(target_.config) {
  if (sharing::interfaces_are_in_use(target_.config))
    throw Error(EBUSY, "processes have opened these interfaces themselves; end them first");
  const auto threads = std::max<unsigned>(cores.size(), 1);
  ports_.open_capture_file();
  ports_.open_for_server(threads, in_libmrc);
  rules_.emplace(ports_.transport_settings());
  removal_due_.fill(kNever);

  for (unsigned index = 0; index < threads; ++index) {
    std::vector<engine::Port*> ports(target_.config.planes());
    for (size_t plane = index; plane < ports.size(); plane += threads)
      ports[plane] = &ports_.wrap(index, plane);
    workers_.emplace_back().forwarder.emplace(*rules_, clients_, ports_.pool(index), ports,
                                              runtime::secret());
  }
  follow_controller();
  const bool spins = !cores.empty() || (ports_.need_spinning() && allowed_cores().size() > 2);
  for (unsigned index = 0; index < threads; ++index) {
    const auto core = cores.empty() ? std::nullopt : std::optional(cores[index]);
    Worker& worker = workers_[index];
    worker.thread = start_library_thread(
        "mrc-forward", [this, &worker, core, spins] { forward(worker, core, spins); });
  }
}

void Server::forward(Worker& worker, std::optional<unsigned> core, bool spins) {
  if (core && !pin_to(*core)) log::warn(fmt::format("core {} is not available", *core));
  prctl(PR_SET_TIMERSLACK, 1000);
  std::unique_lock held(worker.lock);
  for (Instant busy = kLongAgo; !stopping_.load(std::memory_order_relaxed);) {
    const Instant now = time_now();
    if (worker.forwarder->poll(now)) busy = now;
    const bool naps = !spins && now - busy > kSpinAfterFrame;
    if (!naps && !worker.lock.wanted()) continue;
    held.unlock();
    if (naps) std::this_thread::sleep_for(now - busy > kLongNapAfter ? kLongNap : kShortNap);
    while (worker.lock.wanted()) std::this_thread::yield();
    held.lock();
  }
}

Server::Pause Server::pause() {
  Pause held;
  for (Worker& worker : workers_) held.emplace_back(worker.lock);
  return held;
}

void Server::serve() {
  entrance_->serve(
      kLinkInterval,
      {[this](const UniqueFd& memory, sharing::Welcome& welcome) { return admit(memory, welcome); },
       [this](unsigned range) { removal_due_[range] = time_now() + kLastFramesWait; }});

  const Instant now = time_now();
  if (ports_.need_maintenance() && now >= next_maintenance_) {
    Pause held;
    next_maintenance_ = now + ports_.maintain(now, [&] { held = pause(); });
  }
  if (now >= next_state_check_) follow_controller();
  path::PlaneSet working;
  for (path::Plane plane = 0; plane < target_.config.planes(); ++plane)
    working.set(plane, ports_.has_link(plane));
  rules_->set_working_ports(working - disabled_ports_);
  for (unsigned range = 0; range < removal_due_.size(); ++range) {
    if (now >= removal_due_[range]) replace_client(range, nullptr);
    if (clients_.by_range[range]) pass_on_links(*clients_.by_range[range]);
  }
}

UniqueFd Server::admit(const UniqueFd& memory, sharing::Welcome& welcome) {
  welcome.token = ring::Token{runtime::secret() | 2};
  auto client = std::make_unique<Client>(memory, welcome.token);
  for (path::Plane plane = 0; plane < target_.config.planes(); ++plane) {
    const engine::PortInfo& info = ports_.info(plane);
    sharing::Welcome::Port& port = welcome.ports[plane] = {.mtu = info.mtu, .mac = info.mac};
    info.driver.copy(port.driver.data(), port.driver.size() - 1);
  }
  pass_on_links(*client);
  UniqueFd own_memory = client->take_own_memory();
  replace_client(welcome.range, std::move(client));
  return own_memory;
}

// The former client is unmapped only after the forwarders have gone on.
void Server::replace_client(unsigned range, std::unique_ptr<Client> client) {
  removal_due_[range] = kNever;
  const Pause held = pause();
  clients_.put(range, client);
}

void Server::pass_on_links(Client& client) {
  for (path::Plane plane = 0; plane < target_.config.planes(); ++plane)
    client.set_link(plane, ports_.has_link(plane), ports_.speed_mbps(plane));
}

// The clients follow `mrc ctl` themselves. The server needs its state only so that it answers on no
// port that is disabled, and over no path that is denied.
void Server::follow_controller() {
  next_state_check_ = time_now() + kStateInterval;
  std::error_code absent;
  const auto written = std::filesystem::last_write_time(target_.state_file(), absent);
  if (std::exchange(state_written_, written) == written) return;
  try {
    const control::State state = control::load_state(target_.state_file());
    const Pause held = pause();
    for (Worker& worker : workers_) {
      HostAgent& agent = worker.forwarder->agent();
      agent.set_policy(control::policy_of(state, target_.config, agent.shared().settings.congestion,
                                          agent.shared().policy()));
      disabled_ports_ = agent.shared().policy().disabled_ports;
    }
  } catch (const Error& error) {
    log::warn(fmt::format("going on without the controller's stored state: {}", error.what()));
  }
}

Forwarder::Counters Server::stop() {
  stopping_ = true;
  Forwarder::Counters total;
  for (Worker& worker : workers_) {
    worker.thread.join();
    const Forwarder::Counters& counters = worker.forwarder->counters();
    total.sent += counters.sent;
    total.received += counters.received;
    total.turned_round += counters.turned_round;
    total.unclaimed += counters.unclaimed;
  }
  ports_.stop_monitoring();
  ports_.close();
  ports_.flush_capture();
  entrance_.reset();
  return total;
}

}  // namespace mrc::serve
