// The descriptor of an EventQueue, which is a completion channel's fd or a context's async_fd. The
// descriptor is one end of a socket pair. It is readable while the pair holds a single dummy
// message, the "token".
#pragma once

#include <array>
#include <cstdint>

#include "base/fork.hpp"
#include "base/non_movable.hpp"

namespace mrc::api {

class EventDescriptor : NonMovable {
 public:
  EventDescriptor();
  ~EventDescriptor();

  int fd() const { return ends_[0]; }
  // Returns false if the program has closed fd(), whose number may then be another file's.
  bool is_open() const;

  // Adds the token. The descriptor must not be readable already.
  void raise() const;
  // Adds or removes the token as necessary. libibverbs may have read the token meanwhile.
  void set_readable(bool readable) const;
  // Blocks until the descriptor is readable, and returns 0 or an errno value. The value is EAGAIN
  // if the program has made the descriptor non-blocking. Only this function is a cancellation
  // point.
  int await() const;

 private:
  void separate_from_parent();

  // These are not UniqueFds, because the program knows fd(), which must stay valid in a child.
  std::array<int, 2> ends_{-1, -1};
  // These identify the two sockets.
  std::array<uint64_t, 2> cookies_{};
  ChildHook on_fork_;
};

}  // namespace mrc::api
