// The thread that polls the ports' links and resets their NICs. Either task can wait for a firmware
// command or the kernel's network lock, so neither may run on a thread that processes packets.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "dpdk/physical_port.hpp"

namespace mrc::dpdk {

class PortMonitor : NonMovable {
 public:
  ~PortMonitor();

  // Starts the thread, which calls each port's refresh_link() every 20 ms, or as seldom as once a
  // second if that call is slow. The ports must be open, and must exist until stop() has returned
  // true.
  void start(const std::vector<PhysicalPort*>& ports);
  // Asks the thread to read the port's link at once. Any thread may call this, and it does not
  // wait.
  void check_soon(const PhysicalPort& port);
  // Ends the thread, and waits up to 5 s for it. Returns false if the thread is still stuck in a
  // driver's call, in which case the ports must not be closed. The function may be called more than
  // once.
  bool stop();

 private:
  struct Watched {
    PhysicalPort* port;
    Instant due;
  };

  void run();

  // The mutex guards the members below, and is never held during a call to a port.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Watched> ports_;
  bool stopping_ = false;
  bool running_ = false;
  std::thread thread_;
};

}  // namespace mrc::dpdk
