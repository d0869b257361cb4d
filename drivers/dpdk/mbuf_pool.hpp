#pragma once

#include <rte_mbuf.h>

#include <memory>
#include <span>
#include <vector>

#include "wire/frame.hpp"

namespace mrc::dpdk {

// The most frames that cross into DPDK in one call.
constexpr size_t kLargestBurst = 64;

inline wire::Frame frame_of(rte_mbuf* mbuf) {
  return {rte_pktmbuf_mtod(mbuf, uint8_t*), mbuf, mbuf->data_len};
}
inline rte_mbuf* mbuf_of(const wire::Frame& frame) { return static_cast<rte_mbuf*>(frame.handle); }

// Mbufs on a plain stack. DPDK's own caches serve only its own threads, and ours are the
// application's; as they take turns, the stack needs no atomics and hands back warm buffers.
class MbufPool final : public wire::FramePool {
 public:
  struct Stack {
    std::vector<void*> objects;
    size_t size = 0;
  };

  // On that NUMA node if it has the memory, else on any.
  MbufPool(size_t number, size_t frames, size_t frame_size, int socket);

  rte_mempool* get() const { return pool_.get(); }
  bool allocate(std::span<wire::Frame> frames) override;
  void release(std::span<const wire::Frame> frames) override;

 private:
  Stack stack_;
  std::unique_ptr<rte_mempool, void (*)(rte_mempool*)> pool_;
};

}  // namespace mrc::dpdk
