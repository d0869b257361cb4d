// Waits for the ids' sockets and deadlines.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "api/cm/channel.hpp"
#include "base/time.hpp"
#include "base/unique_fd.hpp"

namespace mrc::cm {

// The caller holds the manager's lock, except for wait().
class Poller : NonMovable {
 public:
  Poller();

  // Watches `socket` for these epoll events in place of any earlier ones. A socket is forgotten
  // before it is closed, because a child between its vfork and its exec may hold it open.
  void watch(Handle id, const UniqueFd& socket, uint32_t events);
  void forget(const UniqueFd& socket);
  // Replaces the id's deadline.
  void set_deadline(Handle id, Duration from_now);
  void clear_deadline(Handle id);

  // Blocks until a socket is ready or a deadline has passed, and returns the sockets' ids. An id
  // may be gone by the time that the caller has the lock.
  std::span<const Handle> wait();
  // Returns an id whose deadline has passed, and clears that deadline.
  std::optional<Handle> take_expired();

 private:
  void set_timer();

  UniqueFd epoll_;
  UniqueFd timer_;
  std::map<Handle, Instant> deadline_of_;
  std::set<std::pair<Instant, Handle>> deadlines_;
  std::array<Handle, 64> ready_{};
};

}  // namespace mrc::cm
