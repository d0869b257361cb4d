#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "dpdk/physical_port.hpp"

namespace mrc::dpdk {

// The thread that polls the ports' links and resets their NICs. Either can take a firmware command
// or the kernel's network lock, so neither may happen on an engine.
class PortMonitor : NonMovable {
 public:
  ~PortMonitor();

  // The ports must be open, and must stay until stop() has returned.
  void start(const std::vector<PhysicalPort*>& ports);
  // Has the port's link read at once. Any thread may call this, and it does not wait.
  void check_soon(const PhysicalPort& port);
  // Ends the thread and waits for it. Returns false if a driver's call keeps it for too long.
  bool stop();

 private:
  struct Watched {
    PhysicalPort* port;
    Instant due;
  };

  void run();

  std::mutex mutex_;  // It guards the members below, and is never held during a port's call.
  std::condition_variable changed_;
  std::vector<Watched> ports_;
  bool stopping_ = false;
  bool running_ = false;
  std::thread thread_;
};

}  // namespace mrc::dpdk
