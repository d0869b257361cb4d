// A file descriptor with one owner, which closes the descriptor when it is destroyed. A forked
// child does not inherit the descriptor: there, the object is empty.
#pragma once

#include <unistd.h>

#include <utility>

#include "base/fork.hpp"

namespace mrc {

class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) { close_on_fork(fd); }
  UniqueFd(UniqueFd&& other) noexcept { *this = std::move(other); }
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    std::swap(generation_, other.generation_);
    return *this;
  }
  ~UniqueFd() {
    if (*this) close_descriptor(fd_);
  }

  // Takes the descriptor that `open` returns, with no moment between at which another thread's fork
  // would inherit it. The library opens its descriptors in this way. `open` must not block.
  template <typename Open>
  static UniqueFd from(Open open) {
    const ForkLock no_fork;
    return UniqueFd(open());
  }

  int get() const { return generation_ == ForkLock::generation() ? fd_ : -1; }
  explicit operator bool() const { return get() >= 0; }

 private:
  int fd_ = -1;
  unsigned generation_ = ForkLock::generation();
};

}  // namespace mrc
