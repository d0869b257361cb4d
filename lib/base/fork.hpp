// Keeps a forked child from holding on to the library's descriptors. O_CLOEXEC covers only a child
// that calls exec. Any other child would keep its parent's sockets connected, its file locks held
// and its NIC busy, even after the parent has ended.
#pragma once

#include <atomic>
#include <functional>
#include <list>

#include "base/non_movable.hpp"
#include "base/thread.hpp"

namespace mrc {

// While this object lives, fork() waits in every other thread, and pthread_cancel does not act on
// this one. Only one thread holds the lock at a time, and that thread may take it again. The holder
// must not wait for a peer, or log.
class ForkLock : NonMovable {
 public:
  ForkLock();
  ~ForkLock();

  // Counts the forks between the loading of the library and this process. An object that stores the
  // count can tell later that it has been inherited.
  static unsigned generation() { return generation_.load(std::memory_order_relaxed); }

 private:
  friend struct ForkHandlers;

  static inline std::atomic<unsigned> generation_ = 0;
  NoCancellation no_cancellation_;
};

// Makes every forked child close `fd`. To leave no moment at which a fork misses the descriptor,
// hold a ForkLock from before it is opened.
void close_on_fork(int fd) noexcept;
// Acts like close(), and undoes close_on_fork(). This function is no cancellation point.
int close_descriptor(int fd) noexcept;

// While a hook exists, each forked child calls its function before fork() returns. The function
// must not throw.
class ChildHook : NonMovable {
 public:
  explicit ChildHook(std::function<void()> in_child);
  ~ChildHook();

 private:
  std::list<std::function<void()>>::iterator place_;
};

}  // namespace mrc
