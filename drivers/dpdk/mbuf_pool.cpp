#include "dpdk/mbuf_pool.hpp"

#include <rte_errno.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.hpp"
#include "dpdk/eal.hpp"

namespace mrc::dpdk {
namespace {

constexpr std::string_view kOpsName = "mrc_stack";

struct Stack {
  explicit Stack(size_t capacity) : objects(capacity) {}
  std::vector<void*> objects;
  size_t size = 0;
};

Stack& stack_of(const rte_mempool* pool) { return *static_cast<Stack*>(pool->pool_data); }

// Drivers mostly move one mbuf at a time, for which a call to memmove is too dear.
void copy_pointers(void* const* from, unsigned count, void** to) {
  if (count == 1) {
    *to = *from;
  } else {
    std::copy_n(from, count, to);
  }
}

void register_stack_ops() {
  rte_mempool_ops ops{};
  kOpsName.copy(ops.name, kOpsName.size());
  ops.alloc = [](rte_mempool* pool) {
    try {
      pool->pool_data = new Stack(pool->size);
    } catch (const std::bad_alloc&) {
      return -ENOMEM;
    }
    return 0;
  };
  ops.free = [](rte_mempool* pool) { delete static_cast<Stack*>(pool->pool_data); };
  ops.enqueue = [](rte_mempool* pool, void* const* objects, unsigned count) {
    Stack& stack = stack_of(pool);
    copy_pointers(objects, count, stack.objects.data() + stack.size);
    stack.size += count;
    return 0;
  };
  ops.dequeue = [](rte_mempool* pool, void** objects, unsigned count) {
    Stack& stack = stack_of(pool);
    if (count > stack.size) return -ENOENT;
    stack.size -= count;
    copy_pointers(stack.objects.data() + stack.size, count, objects);
    return 0;
  };
  ops.get_count = [](const rte_mempool* pool) {
    return static_cast<unsigned>(stack_of(pool).size);
  };
  if (rte_mempool_register_ops(&ops) < 0) {
    throw Error(ENOSPC, "DPDK has no room for another kind of mempool{}", recent_log());
  }
}

}  // namespace

MbufPool::MbufPool(size_t frames) : pool_(nullptr, rte_mempool_free) {
  register_stack_ops();
  pool_.reset(rte_pktmbuf_pool_create_by_ops("mrc", static_cast<unsigned>(frames), 0, 0,
                                             RTE_PKTMBUF_HEADROOM + wire::kFrameCapacity,
                                             SOCKET_ID_ANY, kOpsName.data()));
  if (!pool_) {
    throw Error(ENOMEM, "no memory for {} frame buffers: {}; PCI ports need hugepages{}", frames,
                errno_text(rte_errno), recent_log());
  }
}

bool MbufPool::allocate(std::span<wire::Frame> frames) {
  std::array<rte_mbuf*, kLargestBurst> mbufs;
  if (frames.size() > mbufs.size() ||
      rte_pktmbuf_alloc_bulk(get(), mbufs.data(), static_cast<unsigned>(frames.size())) != 0) {
    return false;
  }
  std::transform(mbufs.begin(), mbufs.begin() + frames.size(), frames.begin(), frame_of);
  return true;
}

void MbufPool::release(std::span<const wire::Frame> frames) {
  std::array<rte_mbuf*, kLargestBurst> mbufs;
  while (!frames.empty()) {
    const auto burst = frames.first(std::min(frames.size(), mbufs.size()));
    std::transform(burst.begin(), burst.end(), mbufs.begin(), mbuf_of);
    rte_pktmbuf_free_bulk(mbufs.data(), static_cast<unsigned>(burst.size()));
    frames = frames.subspan(burst.size());
  }
}

}  // namespace mrc::dpdk
