#include "base/fork.hpp"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <mutex>
#include <new>
#include <optional>
#include <utility>
#include <vector>

namespace mrc {
namespace {

// The device and inode that a descriptor refers to.
using FileId = std::pair<dev_t, ino_t>;

// fork_mutex guards the two lists. They are never destroyed, because the program may fork while it
// exits. `closed_on_fork` is indexed by descriptor.
std::mutex fork_mutex;
thread_local unsigned fork_locks_held = 0;
std::vector<std::optional<FileId>>* closed_on_fork = nullptr;
std::list<std::function<void()>>* child_hooks = nullptr;

std::optional<FileId> file_id(int fd) {
  struct stat status {};
  if (fstat(fd, &status) != 0) return std::nullopt;
  return FileId(status.st_dev, status.st_ino);
}

void lock_forks() {
  if (fork_locks_held++ == 0) fork_mutex.lock();
}

void unlock_forks() {
  if (--fork_locks_held == 0) fork_mutex.unlock();
}

}  // namespace

struct ForkHandlers {
  static void in_child() {
    const NoCancellation no_cancellation;
    ++ForkLock::generation_;
    for (int fd = 0; closed_on_fork != nullptr && fd < std::ssize(*closed_on_fork); ++fd) {
      // The program may have closed our descriptor, and reused its number for a file of its own.
      const std::optional<FileId> ours = std::exchange((*closed_on_fork)[fd], std::nullopt);
      if (ours && ours == file_id(fd)) close(fd);
    }
    if (child_hooks != nullptr) {
      for (const auto& hook : *child_hooks) hook();
    }
    unlock_forks();
  }

  // Handlers that are registered first run first in the child, so the program's own handlers find
  // the descriptors closed already.
  [[gnu::constructor]] static void install() { pthread_atfork(lock_forks, unlock_forks, in_child); }
};

ForkLock::ForkLock() { lock_forks(); }

ForkLock::~ForkLock() { unlock_forks(); }

void close_on_fork(int fd) noexcept {
  if (fd < 0) return;
  const ForkLock no_fork;
  try {
    if (closed_on_fork == nullptr) closed_on_fork = new std::vector<std::optional<FileId>>;
    if (fd >= std::ssize(*closed_on_fork)) closed_on_fork->resize(static_cast<size_t>(fd) + 1);
    (*closed_on_fork)[fd] = file_id(fd);
  } catch (const std::bad_alloc&) {
    return;  // The descriptor still works, and exec still closes it.
  }
}

int close_descriptor(int fd) noexcept {
  const ForkLock no_fork;
  if (closed_on_fork != nullptr && fd >= 0 && fd < std::ssize(*closed_on_fork))
    (*closed_on_fork)[fd].reset();
  return close(fd);
}

ChildHook::ChildHook(std::function<void()> in_child) {
  const ForkLock no_fork;
  if (child_hooks == nullptr) child_hooks = new std::list<std::function<void()>>;
  place_ = child_hooks->insert(child_hooks->end(), std::move(in_child));
}

ChildHook::~ChildHook() {
  const ForkLock no_fork;
  child_hooks->erase(place_);
}

}  // namespace mrc
