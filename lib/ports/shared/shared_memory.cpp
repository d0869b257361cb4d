#include "ports/shared/shared_memory.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/error.hpp"

namespace mrc::sharing {

void SharedMemory::Unmap::operator()(void* start) const { munmap(start, bytes); }

SharedMemory::SharedMemory(const UniqueFd& file, size_t bytes, int protection) {
  void* const start = mmap(nullptr, bytes, protection, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED)
    throw Error(errno, "cannot map {} MiB of shared memory: {}", bytes >> 20, errno_text());
  start_ = {start, Unmap{bytes}};
  // A forked child would keep the memory alive, and a core dump would fill in all its pages.
  madvise(start, bytes, MADV_DONTFORK);
  madvise(start, bytes, MADV_DONTDUMP);
}

SharedMemory SharedMemory::create(size_t bytes, Peer peer) {
  UniqueFd file =
      UniqueFd::from([] { return memfd_create("mrc-rings", MFD_CLOEXEC | MFD_ALLOW_SEALING); });
  if (!file || ftruncate(file.get(), static_cast<off_t>(bytes)) != 0)
    throw Error(errno, "cannot make shared memory: {}", errno_text());
  SharedMemory memory(file, bytes, PROT_READ | PROT_WRITE);
  const int seals =
      F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL | (peer == Peer::kReads ? F_SEAL_FUTURE_WRITE : 0);
  if (fcntl(file.get(), F_ADD_SEALS, seals) != 0)
    throw Error(ENOTSUP, "cannot seal shared memory: {}; this needs Linux 5.1", errno_text());
  memory.file_ = std::move(file);
  return memory;
}

// A memfd of huge pages can be sealed too, but its faults fail when the pages run out.
SharedMemory SharedMemory::map(const UniqueFd& file, Peer access, size_t least, size_t most) {
  const int seals = fcntl(file.get(), F_GET_SEALS);
  struct statfs system {};
  struct stat status {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstatfs(file.get(), &system) != 0 ||
      system.f_type != TMPFS_MAGIC || fstat(file.get(), &status) != 0)
    throw Error(EPROTO, "the rings are not in a sealed memfd");
  const auto bytes = static_cast<size_t>(status.st_size);
  if (bytes < least || bytes > most)
    throw Error(EPROTO, "the rings have {} bytes, and must have {} to {}", bytes, least, most);
  return {file, bytes, access == Peer::kWrites ? PROT_READ | PROT_WRITE : PROT_READ};
}

}  // namespace mrc::sharing
