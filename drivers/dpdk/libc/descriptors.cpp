#include "dpdk/libc/descriptors.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/vfio.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <thread>

#include "base/error.hpp"
#include "base/fork.hpp"
#include "base/time.hpp"
#include "dpdk/libc/imports.hpp"

namespace mrc::dpdk {
namespace {

std::atomic<int> shortage = 0;

bool is_shortage(int error) { return error == EMFILE || error == ENFILE; }

// Records the result of a call that returns a new descriptor.
int adopt(int fd) {
  if (fd < 0 && is_shortage(errno)) shortage = errno;
  close_on_fork(fd);
  return fd;
}

template <typename Open>
int open_and_adopt(Open open) {
  const ForkLock no_fork;
  return adopt(open());
}

// Keeps forks out of a call that takes a descriptor from `socket`, unless the call may have to
// wait.
template <typename Receive>
auto receive_from(int socket, Receive receive) {
  std::optional<ForkLock> no_fork;
  if (pollfd waiting{socket, POLLIN, 0}; poll(&waiting, 1, 0) > 0) no_fork.emplace();
  return receive();
}

// Each function here replaces the C library's function of the same name. Where that function is
// variadic, the 64-bit Linux ABIs pass its last argument as they pass a fixed one.
namespace replaced {

int openat(int directory, const char* path, int flags, mode_t mode) {
  return open_and_adopt([&] { return ::openat(directory, path, flags | O_CLOEXEC, mode); });
}

int open(const char* path, int flags, mode_t mode) { return openat(AT_FDCWD, path, flags, mode); }

int dup(int fd) {
  return open_and_adopt([&] { return fcntl(fd, F_DUPFD_CLOEXEC, 0); });
}

int socket(int domain, int type, int protocol) {
  return open_and_adopt([&] { return ::socket(domain, type | SOCK_CLOEXEC, protocol); });
}

int eventfd(unsigned value, int flags) {
  return open_and_adopt([&] { return ::eventfd(value, flags | EFD_CLOEXEC); });
}

int memfd_create(const char* name, unsigned flags) {
  return open_and_adopt([&] { return ::memfd_create(name, flags | MFD_CLOEXEC); });
}

int timerfd_create(int clock, int flags) {
  return open_and_adopt([&] { return ::timerfd_create(clock, flags | TFD_CLOEXEC); });
}

int pipe(int* ends) {
  const ForkLock no_fork;
  if (pipe2(ends, O_CLOEXEC) != 0) return adopt(-1);
  adopt(ends[0]);
  adopt(ends[1]);
  return 0;
}

// The interrupt thread makes a new epoll instance whenever a memif connects or disconnects, and
// aborts the process if that fails. The wait therefore has no deadline. No verb waits for it.
int epoll_create(int /*size*/) {
  for (;; std::this_thread::sleep_for(10ms)) {
    const int fd = open_and_adopt([] { return epoll_create1(EPOLL_CLOEXEC); });
    if (fd >= 0 || !is_shortage(errno)) return fd;
  }
}

int accept(int listener, sockaddr* address, socklen_t* size) {
  return receive_from(listener,
                      [&] { return adopt(accept4(listener, address, size, SOCK_CLOEXEC)); });
}

void adopt_received(msghdr& message) {
  // The kernel drops the descriptors for which the process has no room.
  if ((message.msg_flags & MSG_CTRUNC) != 0 && free_descriptors(1) == 0) shortage = EMFILE;
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr;
       part = CMSG_NXTHDR(&message, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (size_t at = 0; CMSG_LEN(at) < part->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
      adopt(fd);
    }
  }
}

ssize_t recvmsg(int socket, msghdr* message, int flags) {
  return receive_from(socket, [&] {
    const ssize_t size = ::recvmsg(socket, message, flags | MSG_CMSG_CLOEXEC);
    if (size >= 0) adopt_received(*message);
    return size;
  });
}

// The kernel itself makes a VFIO device's descriptor close-on-exec.
int ioctl(int fd, unsigned long request, void* argument) {
  const auto call = [&] { return ::ioctl(fd, request, argument); };
  return request == VFIO_GROUP_GET_DEVICE_FD ? open_and_adopt(call) : call();
}

// A mapping keeps its file open, whether that is a NIC's registers or hugepages.
void* mmap(void* address, size_t size, int protection, int flags, int fd, off_t offset) {
  const auto call = [&] { return ::mmap(address, size, protection, flags, fd, offset); };
  if (fd < 0 || (flags & MAP_SHARED) == 0) return call();
  const ForkLock no_fork;
  void* mapped = call();
  if (mapped != MAP_FAILED) madvise(mapped, size, MADV_DONTFORK);
  return mapped;
}

// memif signals its peer through an eventfd, and legacy virtio notifies its NIC through VFIO.
ssize_t read(int fd, void* data, size_t size) {
  const NoCancellation no_cancellation;
  return ::read(fd, data, size);
}

ssize_t write(int fd, const void* data, size_t size) {
  const NoCancellation no_cancellation;
  return ::write(fd, data, size);
}

ssize_t pwrite(int fd, const void* data, size_t size, off_t offset) {
  const NoCancellation no_cancellation;
  return ::pwrite(fd, data, size, offset);
}

// The EAL loads its drivers, and then probes the PCI devices, within one call.
void* dlopen(const char* path, int flags) {
  void* library = ::dlopen(path, flags);
  if (library != nullptr) manage_descriptors();
  return library;
}

}  // namespace replaced
}  // namespace

void manage_descriptors() noexcept {
  const auto as = [](std::string_view name, auto* function) {
    return Replacement{name, reinterpret_cast<void*>(function)};
  };
  // DPDK is built with 64-bit file offsets, and so imports the names that end in 64.
  const std::array replacements{
      as("accept", replaced::accept),
      as("close", close_descriptor),
      as("dlopen", replaced::dlopen),
      as("dup", replaced::dup),
      as("epoll_create", replaced::epoll_create),
      as("eventfd", replaced::eventfd),
      as("ioctl", replaced::ioctl),
      as("memfd_create", replaced::memfd_create),
      as("mmap64", replaced::mmap),
      as("open64", replaced::open),
      as("openat64", replaced::openat),
      as("pipe", replaced::pipe),
      as("pwrite64", replaced::pwrite),
      as("read", replaced::read),
      as("recvmsg", replaced::recvmsg),
      as("socket", replaced::socket),
      as("timerfd_create", replaced::timerfd_create),
      as("write", replaced::write),
  };
  replace_imports(replacements);
}

std::optional<std::string> take_descriptor_shortage() {
  const int error = shortage.exchange(0);
  if (error == 0) return std::nullopt;
  return errno_text(error);
}

}  // namespace mrc::dpdk
