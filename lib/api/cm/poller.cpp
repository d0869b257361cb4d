#include "api/cm/poller.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/error.hpp"

namespace mrc::cm {
namespace {

constexpr Handle kTimer = UINT32_MAX;

}  // namespace

Poller::Poller()
    : epoll_(UniqueFd::from([] { return epoll_create1(EPOLL_CLOEXEC); })),
      timer_(UniqueFd::from([] { return timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC); })) {
  if (!epoll_ || !timer_) throw Error(errno, "cannot start rdma_cm: {}", errno_text());
  watch(kTimer, timer_, EPOLLIN);
}

void Poller::watch(Handle id, const UniqueFd& socket, uint32_t events) {
  epoll_event wanted{events, {.u32 = id}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, socket.get(), &wanted) != 0 &&
      epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket.get(), &wanted) != 0)
    throw Error(errno, "cannot watch a socket: {}", errno_text());
}

void Poller::forget(const UniqueFd& socket) {
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket.get(), nullptr);
}

void Poller::set_deadline(Handle id, Duration from_now) {
  clear_deadline(id);
  const Instant when = std::chrono::steady_clock::now() + from_now;
  deadline_of_[id] = when;
  deadlines_.emplace(when, id);
  set_timer();
}

void Poller::clear_deadline(Handle id) {
  if (const auto entry = deadline_of_.extract(id)) deadlines_.erase({entry.mapped(), id});
}

std::span<const Handle> Poller::wait() {
  std::array<epoll_event, std::tuple_size_v<decltype(ready_)>> events{};
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), -1);
  if (count < 0 && errno != EINTR)
    throw Error(errno, "the program has closed a descriptor of rdma_cm, which now stops");
  size_t found = 0;
  for (int i = 0; i < count; ++i) {
    if (events[i].data.u32 != kTimer) ready_[found++] = events[i].data.u32;
  }
  return {ready_.data(), found};
}

std::optional<Handle> Poller::take_expired() {
  if (deadlines_.empty() || deadlines_.begin()->first > std::chrono::steady_clock::now()) {
    set_timer();
    return std::nullopt;
  }
  const Handle id = deadlines_.begin()->second;
  clear_deadline(id);
  return id;
}

// Setting the timer also makes it unreadable again.
void Poller::set_timer() {
  const int64_t when =
      deadlines_.empty() ? 0 : deadlines_.begin()->first.time_since_epoch().count();
  const itimerspec setting{.it_value = {when / 1'000'000'000, when % 1'000'000'000}};
  timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
}

}  // namespace mrc::cm
