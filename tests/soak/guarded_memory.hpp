// A buffer for the soak test, in which an access out of bounds faults.
#pragma once

#include <infiniband/verbs.h>
#include <sys/mman.h>

#include <memory>
#include <span>

#include "base/error.hpp"
#include "base/non_movable.hpp"

namespace mrc::soak {

constexpr unsigned kRemoteAccess =
    IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;

// Registered memory that touches an unmapped page at one end, and has one within a page of the
// other.
class GuardedMemory : NonMovable {
 public:
  GuardedMemory(ibv_pd* pd, size_t size, bool flush_with_end)
      : mapped_size_((size + kPage - 1) / kPage * kPage + 2 * kPage),
        mapped_(static_cast<uint8_t*>(
            mmap(nullptr, mapped_size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    if (mapped_ == MAP_FAILED ||
        mprotect(mapped_ + kPage, mapped_size_ - 2 * kPage, PROT_READ | PROT_WRITE) != 0)
      throw Error(errno, "cannot map {} bytes", size);
    bytes_ = {mapped_ + (flush_with_end ? mapped_size_ - kPage - size : kPage), size};
    region_.reset(ibv_reg_mr(pd, bytes_.data(), size, IBV_ACCESS_LOCAL_WRITE | kRemoteAccess));
    if (!region_) throw Error(errno, "cannot register {} bytes", size);
  }
  ~GuardedMemory() {
    region_.reset();
    munmap(mapped_, mapped_size_);
  }

  std::span<uint8_t> bytes() const { return bytes_; }
  uint64_t address() const { return reinterpret_cast<uintptr_t>(bytes_.data()); }
  const ibv_mr& region() const { return *region_; }

 private:
  static constexpr size_t kPage = 4096;

  size_t mapped_size_;
  uint8_t* mapped_;
  std::span<uint8_t> bytes_;
  std::unique_ptr<ibv_mr, int (*)(ibv_mr*)> region_{nullptr, ibv_dereg_mr};
};

}  // namespace mrc::soak
