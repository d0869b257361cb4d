// The process's ids, and the thread that serves their sockets while the program makes no calls.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "api/cm/id.hpp"

namespace mrc::cm {

// The manager's lock is the ForkLock, so that a child never inherits half a change. Hold it for
// every call. Nothing here blocks.
class Manager : NonMovable {
 public:
  // A forked child gets a manager of its own, because its parent's sockets are closed in it.
  static Manager& instance();

  Id& create(Channel& channel, uint64_t uid);
  // Throws ENOENT unless the program has such an id.
  Id& find(Handle handle);
  void destroy(Id& id);
  void listen(Id& id, uint32_t backlog, const LocalDevice& device);
  // Returns the channel's next event, if any, which then counts as reported.
  std::optional<rdma_ucm_event_resp> take_event(Channel& channel);

 private:
  // The connections of a listener that the program has not yet heard of.
  struct Backlog {
    size_t limit;
    // These have not sent a whole request. The oldest comes first.
    std::deque<Handle> silent;
    size_t announced = 0;
  };

  Manager();
  void run();
  // Calls `step` on the id if it still exists, and then tells its listener what became of it.
  void serve(Handle handle, void (Id::*step)());
  void accept_from(Id& listener);
  // Stops watching a listener whose backlog is full, and watches it again once there is room.
  void pace(Id& listener);
  template <typename... Arguments>
  Id& add(Arguments&&... arguments);

  Poller poller_;
  // A handle is an index. librdmacm wants handles to be small, so free ones are used again.
  std::vector<std::unique_ptr<Id>> ids_;
  std::vector<Handle> free_;
  std::map<Handle, Backlog> backlogs_;
  std::map<Handle, Handle> listener_of_;
};

}  // namespace mrc::cm
