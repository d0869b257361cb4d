#include "objects/event_descriptor.hpp"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/thread.hpp"

namespace mrc::api {
namespace {

bool open_socket_pair(std::array<int, 2>& ends) {
  return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0;
}

// Returns a number that tells sockets apart, or 0 if `fd` is not a socket.
uint64_t socket_cookie(int fd) {
  uint64_t cookie = 0;
  socklen_t size = sizeof cookie;
  getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &size);
  return cookie;
}

}  // namespace

EventDescriptor::EventDescriptor() : on_fork_([this] { separate_from_parent(); }) {
  const ForkLock no_fork;
  if (!open_socket_pair(ends_))
    throw Error(errno, "cannot make an event descriptor: {}", errno_text());
  cookies_ = {socket_cookie(ends_[0]), socket_cookie(ends_[1])};
}

EventDescriptor::~EventDescriptor() {
  const ForkLock no_fork;
  for (size_t end = 0; end < ends_.size(); ++end) {
    if (socket_cookie(ends_[end]) == cookies_[end]) close(ends_[end]);
    ends_[end] = -1;
  }
}

bool EventDescriptor::is_open() const { return fd() >= 0 && socket_cookie(fd()) == cookies_[0]; }

// When libmrc runs as a provider plug-in of the system's libibverbs, that library's
// ibv_get_async_event reads the token as if it were the kernel's record of an event, and only then
// calls libmrc, which supplies the real event. The token therefore has the layout of that record,
// and describes a harmless event.
void EventDescriptor::raise() const {
  constexpr ib_uverbs_async_event_desc kToken{1, IBV_EVENT_PORT_ACTIVE, 0};
  const NoCancellation no_cancellation;
  send(ends_[1], &kToken, sizeof kToken, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void EventDescriptor::set_readable(bool readable) const {
  const NoCancellation no_cancellation;
  char byte = 0;
  const bool had_token = recv(fd(), &byte, 1, MSG_DONTWAIT | (readable ? MSG_PEEK : 0)) > 0;
  if (readable && !had_token) raise();
}

int EventDescriptor::await() const {
  char byte = 0;
  const ssize_t got = recv(fd(), &byte, 1, MSG_PEEK);
  if (got < 0) return errno;
  return got == 0 ? EBADF : 0;
}

// A child gets a new pair under the same numbers. With a shared pair, each process would see, and
// could take, the other's token.
void EventDescriptor::separate_from_parent() {
  if (!is_open()) return;
  std::array<int, 2> fresh{};
  if (!open_socket_pair(fresh)) return;
  fcntl(fresh[0], F_SETFL, fcntl(fd(), F_GETFL));
  for (size_t end = 0; end < ends_.size(); ++end) {
    dup3(fresh[end], ends_[end], O_CLOEXEC);
    close(fresh[end]);
  }
  cookies_ = {socket_cookie(ends_[0]), socket_cookie(ends_[1])};
}

}  // namespace mrc::api
