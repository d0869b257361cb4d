#include "dpdk/mbuf_pool.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "dpdk/eal.hpp"

namespace mrc::dpdk {
namespace {

constexpr std::string_view kOpsName = "mrc_stack";

using Stack = MbufPool::Stack;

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
  ops.alloc = [](rte_mempool* /*pool*/) { return 0; };  // the MbufPool owns the stack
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

MbufPool::MbufPool(size_t number, size_t frames, size_t frame_size, int socket)
    : stack_{std::vector<void*>(frames)}, pool_(nullptr, rte_mempool_free) {
  if (number == 0) register_stack_ops();
  const auto element = static_cast<unsigned>(sizeof(rte_mbuf) + RTE_PKTMBUF_HEADROOM + frame_size);
  for (const int node : {socket, int{SOCKET_ID_ANY}}) {
    pool_.reset();
    stack_.size = 0;
    pool_.reset(rte_mempool_create_empty(fmt::format("mrc{}", number).c_str(),
                                         static_cast<unsigned>(frames), element, 0,
                                         sizeof(rte_pktmbuf_pool_private), node, 0));
    if (!pool_ || rte_mempool_set_ops_byname(get(), kOpsName.data(), nullptr) != 0) continue;
    pool_->pool_data = &stack_;
    rte_pktmbuf_pool_init(get(), nullptr);
    if (rte_mempool_populate_default(get()) < 0) continue;
    rte_mempool_obj_iter(get(), rte_pktmbuf_init, nullptr);
    return;
  }
  throw Error(ENOMEM,
              "DPDK has not the {} MiB for {} frame buffers; give it more memory, or lower "
              "rx_descriptors{}",
              frames * element >> 20, frames, recent_log());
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
