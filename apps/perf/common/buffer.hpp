// A zeroed buffer that is registered for local and remote writes. The region normally has relaxed
// ordering, so the packets of a write may be placed in any order.
#pragma once

#include <infiniband/verbs.h>

#include <memory>

namespace mrc::perf {

class Buffer {
 public:
  // Throws an Error if this host has less than `bytes` of memory available. Call this before making
  // buffers, because mmap() may grant more memory than the host can supply.
  static void check_room(uint64_t bytes);

  // With `hugepages`, the memory comes from the reserved 2 MiB pages. Throws an Error if the memory
  // cannot be mapped or registered.
  Buffer(ibv_pd* pd, size_t size, bool hugepages, bool relaxed_order = true);

  uint8_t* data() const { return memory_.get(); }
  uint32_t lkey() const { return region_->lkey; }
  uint32_t rkey() const { return region_->rkey; }

 private:
  struct Unmap {
    size_t size;
    void operator()(uint8_t* memory) const;
  };

  std::unique_ptr<uint8_t, Unmap> memory_;
  std::unique_ptr<ibv_mr, int (*)(ibv_mr*)> region_;
};

}  // namespace mrc::perf
