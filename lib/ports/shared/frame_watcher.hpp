// Rings an idle engine's doorbell when a frame arrives on a socket. The engine sleeps on a futex,
// and so cannot wait for the sockets itself. Without this it would have to poll them, which the
// eight idle ranks of a host would all do.
#pragma once

#include <thread>
#include <vector>

#include "base/unique_fd.hpp"
#include "engine/doorbell.hpp"

namespace mrc::sharing {

class FrameWatcher : NonMovable {
 public:
  // The sockets and the doorbell must outlive this object.
  FrameWatcher(std::vector<int> sockets, engine::Doorbell& doorbell);
  ~FrameWatcher();

  // The doorbell rings once for each socket that has a frame, now or later.
  void arm() const;

 private:
  void run() const;

  std::vector<int> sockets_;
  engine::Doorbell& doorbell_;
  UniqueFd epoll_;
  std::thread thread_;
};

}  // namespace mrc::sharing
