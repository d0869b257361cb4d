#include "ports/ring/segment.hpp"

#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "base/error.hpp"

namespace mrc::ring {
namespace {

bool is_mapped(const void* start) { return reinterpret_cast<intptr_t>(start) != -1; }

}  // namespace

void Segment::Detach::operator()(SegmentHeader* header) const { shmdt(header); }

Segment::Segment(Token token, void* start, size_t bytes)
    : header_(static_cast<SegmentHeader*>(start)),
      token_(token),
      buffers_(reinterpret_cast<Buffer*>(header_.get() + 1),
               (bytes - sizeof(SegmentHeader)) / sizeof(Buffer)) {
  // A forked child would keep the memory alive, and a core dump would fill in all its pages.
  madvise(start, bytes, MADV_DONTFORK);
  madvise(start, bytes, MADV_DONTDUMP);
}

Segment Segment::create(size_t buffers, uint32_t nonce) {
  const size_t bytes = sizeof(SegmentHeader) + buffers * sizeof(Buffer);
  const int id = shmget(IPC_PRIVATE, bytes, IPC_CREAT | SHM_NORESERVE | 0600);
  if (id < 0) {
    throw Error(errno == ENOSPC ? ENOMEM : errno,
                "cannot get {} MiB of System V shared memory for the default device: {}; check the "
                "limits that `ipcs -l` shows",
                bytes >> 20, errno_text());
  }
  void* start = shmat(id, nullptr, 0);
  const int error = errno;
  shmctl(id, IPC_RMID, nullptr);
  if (!is_mapped(start)) {
    throw Error(error, "cannot map the default device's {} MiB: {}; check `ulimit -v`", bytes >> 20,
                errno_text(error));
  }
  Segment segment(Token{uint64_t{nonce | 1} << 32 | static_cast<uint32_t>(id)}, start, bytes);
  segment.header().token = segment.token();
  return segment;
}

// The kernel reuses ids, so the segment is examined only once it is mapped and cannot go away.
Segment Segment::attach(Token token) noexcept {
  const auto id = static_cast<int>(static_cast<uint64_t>(token) & INT32_MAX);
  void* start = shmat(id, nullptr, SHM_RDONLY);
  if (!is_mapped(start)) {
    if (errno == EIDRM || errno == EACCES) errno = EINVAL;
    return {};
  }
  shmid_ds status{};
  if (shmctl(id, IPC_STAT, &status) == 0 && status.shm_perm.cuid == geteuid() &&
      status.shm_segsz >= sizeof(SegmentHeader) &&
      static_cast<const SegmentHeader*>(start)->token == token) {
    return {token, start, status.shm_segsz};
  }
  shmdt(start);
  errno = EINVAL;
  return {};
}

}  // namespace mrc::ring
