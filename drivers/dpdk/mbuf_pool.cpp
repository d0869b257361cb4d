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

// Drivers mostly move one mbuf at a time, for which a call to memmove costs too much.
void copy_pointers(void* const* from, unsigned count, void** to) {
  if (count == 1) {
    *to = *from;
  } else {
    std::copy_n(from, count, to);
  }
}

// Returns false if DPDK's own mempool drivers have filled the table of operations, as in DPDK
// 26.03.
bool register_stack_ops() {
  rte_mempool_ops ops{};
  kOpsName.copy(ops.name, kOpsName.size());
  ops.alloc = [](rte_mempool* /*pool*/) { return 0; };  // The MbufPool owns the stack.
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
  return rte_mempool_register_ops(&ops) >= 0;
}

size_t element_size(const MbufPool::Needs& needs) {
  return sizeof(rte_mbuf) + RTE_PKTMBUF_HEADROOM + needs.frame_size;
}

}  // namespace

MbufPool::MbufPool(size_t number, const Needs& needs) : pool_(nullptr, rte_mempool_free) {
  const std::string name = fmt::format("mrc{}", number);
  if (create(name, needs, needs.socket) || create(name, needs, SOCKET_ID_ANY)) return;
  throw Error(ENOMEM,
              "DPDK lacks the {} MiB for {} frame buffers; give it more memory, or lower "
              "rx_descriptors{}",
              needs.frames * element_size(needs) >> 20, needs.frames, recent_log());
}

bool MbufPool::create(const std::string& name, const Needs& needs, int socket) {
  pool_.reset();
  pool_.reset(rte_mempool_create_empty(name.c_str(), static_cast<unsigned>(needs.frames),
                                       static_cast<unsigned>(element_size(needs)), 0,
                                       sizeof(rte_pktmbuf_pool_private), socket, 0));
  if (!pool_) return false;
  const auto use = [&](const char* ops) {
    return rte_mempool_set_ops_byname(get(), ops, nullptr) == 0;
  };
  static const bool has_own_ops = register_stack_ops();
  if (!needs.thread_safe && has_own_ops && use(kOpsName.data())) {
    stack_ = {std::vector<void*>(needs.frames)};
    pool_->pool_data = &stack_;
  } else if (!use("stack") && !use("ring_mp_mc")) {
    throw Error(ENOENT,
                "DPDK has no mempool driver; install its librte-mempool-stack package, which `apt "
                "search librte-mempool` lists");
  }
  rte_pktmbuf_pool_init(get(), nullptr);
  if (rte_mempool_populate_default(get()) < 0) return false;
  rte_mempool_obj_iter(get(), rte_pktmbuf_init, nullptr);
  return true;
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
