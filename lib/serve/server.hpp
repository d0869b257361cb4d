// `mrc serve`. The calling thread admits clients and looks after the ports, and the forwarders have
// threads of their own. The whole transport stays in the clients.
#pragma once

#include <deque>
#include <thread>
#include <vector>

#include "control/model/target.hpp"
#include "runtime/device_ports.hpp"
#include "runtime/runner/engine_lock.hpp"
#include "serve/entrance.hpp"
#include "serve/forwarder.hpp"

namespace mrc::serve {

class Server : NonMovable {
 public:
  // There is a forwarder on each of `cores`, or one on any core. `in_libmrc` is as for
  // runtime::beside_libmrc().
  Server(config::DeviceConfig config, const std::vector<unsigned>& cores,
         const Entrance::Permissions& permissions, const void* in_libmrc);

  const std::filesystem::path& socket() const { return entrance_->path(); }
  // Handles what has happened, after waiting a few milliseconds for it. Call this in a loop.
  void serve();
  // Ends the threads, closes the ports, and returns what was forwarded. The object must outlive
  // this call for as long as the process does, because DPDK's threads may still use the ports.
  Forwarder::Counters stop();

 private:
  struct Worker {
    std::optional<Forwarder> forwarder;
    runtime::EngineLock lock;
    std::thread thread;
  };
  using Pause = std::vector<std::unique_lock<runtime::EngineLock>>;

  // No forwarder runs while the result lives.
  Pause pause();
  void forward(Worker& worker, std::optional<unsigned> core, bool spins);
  UniqueFd admit(const UniqueFd& memory, sharing::Welcome& welcome);
  void replace_client(unsigned range, std::unique_ptr<Client> client);
  void pass_on_links(Client& client);
  void follow_controller();

  control::Target target_;
  std::optional<Entrance> entrance_;
  runtime::DevicePorts ports_;
  std::optional<FrameRules> rules_;
  Clients clients_;
  // A client that has gone is removed at this time, so that its last acknowledgements still leave.
  std::array<Instant, transport::Sharing::kRanges> removal_due_;
  std::deque<Worker> workers_;
  std::atomic<bool> stopping_ = false;
  Instant next_maintenance_ = kLongAgo;
  Instant next_state_check_ = kLongAgo;
  std::filesystem::file_time_type state_written_ = std::filesystem::file_time_type::min();
  path::PlaneSet disabled_ports_;
};

}  // namespace mrc::serve
