// A thread-safe queue of events for the application, behind a completion channel or a context's
// async_fd. The queue's file descriptor is readable exactly while the queue has events, so the
// application can poll() it. The descriptor is one end of a socket pair. While there are events,
// the pair holds a single dummy message, the "token"; the events themselves stay in memory.
#pragma once

#include <rdma/ib_user_verbs.h>
#include <sys/socket.h>

#include <array>
#include <deque>
#include <mutex>

#include "base/error.hpp"
#include "base/non_movable.hpp"
#include "base/thread.hpp"
#include "base/unique_fd.hpp"

namespace mrc::api {

template <typename Event>
class EventQueue : NonMovable {
 public:
  EventQueue() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw Error(errno, "cannot make an event descriptor: {}", errno_text());
    }
    readable_ = UniqueFd(ends[0]);
    writable_ = UniqueFd(ends[1]);
  }

  int fd() const { return readable_.get(); }

  void push(const Event& event) {
    const std::lock_guard held(mutex_);
    events_.push_back(event);
    if (events_.size() == 1) raise_token();
  }

  // Removes the oldest event and passes it to `take`. Returns 0 or an errno value. On an empty
  // queue the call blocks, or fails with EAGAIN if the application has made the descriptor
  // non-blocking. Blocking here is a cancellation point for pthread_cancel.
  //
  // `take` runs under the queue's mutex, and should count the event as unacknowledged. A thread
  // that destroys a CQ or QP calls erase_if(), and then waits for acknowledgements. So each event
  // is either erased or waited for, and never outlives its object.
  template <typename Take>
  int pop(Take take) {
    for (char byte = 0;;) {
      if (const std::lock_guard held(mutex_); !events_.empty()) {
        take(events_.front());
        events_.pop_front();
        update_token();
        return 0;
      }
      if (const ssize_t got = recv(fd(), &byte, 1, MSG_PEEK); got <= 0) {
        return got == 0 ? EBADF : errno;
      }
    }
  }

  template <typename Predicate>
  void erase_if(Predicate should_erase) {
    const std::lock_guard held(mutex_);
    if (std::erase_if(events_, should_erase) > 0) update_token();
  }

 private:
  // When libmrc runs as a provider plug-in of the system's libibverbs, that library's
  // ibv_get_async_event reads the token as if it were the kernel's record of an event, and only
  // then calls libmrc, which supplies the real event. The token therefore has the layout of that
  // record, and describes a harmless event.
  void raise_token() {
    constexpr ib_uverbs_async_event_desc kToken{1, IBV_EVENT_PORT_ACTIVE, 0};
    const NoCancellation no_cancellation;
    send(writable_.get(), &kToken, sizeof kToken, MSG_NOSIGNAL | MSG_DONTWAIT);
  }

  // Removes the token if the queue is empty. Otherwise puts the token back if libibverbs has read
  // it.
  void update_token() {
    const NoCancellation no_cancellation;
    char byte = 0;
    const bool raised = recv(fd(), &byte, 1, MSG_DONTWAIT | (events_.empty() ? 0 : MSG_PEEK)) > 0;
    if (!raised && !events_.empty()) raise_token();
  }

  UniqueFd readable_;
  UniqueFd writable_;
  std::mutex mutex_;
  std::deque<Event> events_;
};

}  // namespace mrc::api
