#include "ports/shared/frame_watcher.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/error.hpp"
#include "base/thread.hpp"

namespace mrc::sharing {

FrameWatcher::FrameWatcher(std::vector<int> sockets, engine::Doorbell& doorbell)
    : sockets_(std::move(sockets)),
      doorbell_(doorbell),
      epoll_(UniqueFd::from([] { return epoll_create1(EPOLL_CLOEXEC); })) {
  for (const int socket : sockets_) {
    epoll_event disarmed{EPOLLONESHOT, {.fd = socket}};
    if (!epoll_ || epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket, &disarmed) != 0)
      throw Error(errno, "cannot watch the ports: {}", errno_text());
  }
  thread_ = start_library_thread("mrc-wake", [this] { run(); });
}

FrameWatcher::~FrameWatcher() {
  pthread_cancel(thread_.native_handle());
  thread_.join();
}

void FrameWatcher::arm() const {
  for (const int socket : sockets_) {
    epoll_event once{EPOLLIN | EPOLLONESHOT, {.fd = socket}};
    epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, socket, &once);
  }
}

void FrameWatcher::run() const {
  for (epoll_event event{}; epoll_wait(epoll_.get(), &event, 1, -1) == 1 || errno == EINTR;) {
    // An interface that goes down leaves an error, which would fire again until it is read.
    if ((event.events & EPOLLERR) != 0) {
      int error = 0;
      socklen_t size = sizeof error;
      getsockopt(event.data.fd, SOL_SOCKET, SO_ERROR, &error, &size);
    }
    doorbell_.ring();
  }
}

}  // namespace mrc::sharing
