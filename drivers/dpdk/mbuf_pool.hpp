#pragma once

#include <rte_mbuf.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "wire/frame.hpp"

namespace mrc::dpdk {

// The most frames that cross into DPDK in one call.
constexpr size_t kLargestBurst = 64;

inline wire::Frame frame_of(rte_mbuf* mbuf) {
  return {rte_pktmbuf_mtod(mbuf, uint8_t*), mbuf, mbuf->data_len};
}
inline rte_mbuf* mbuf_of(const wire::Frame& frame) { return static_cast<rte_mbuf*>(frame.handle); }

// One engine's mbufs, on a stack, which hands back buffers that are still in the cache. DPDK's
// per-lcore caches serve only its own threads, and ours are the application's.
class MbufPool final : public wire::FramePool {
 public:
  struct Needs {
    size_t frames = 0;
    size_t frame_size = wire::kFrameCapacity;
    int socket = SOCKET_ID_ANY;  // The pool is on another NUMA node if this one has no memory.
    // A NIC's driver frees and allocates mbufs in a reset, on another thread than the engine's.
    // Without that the threads take turns, and the stack needs no lock.
    bool thread_safe = false;
  };
  struct Stack {
    std::vector<void*> objects;
    size_t size = 0;
  };

  MbufPool(size_t number, const Needs& needs);

  rte_mempool* get() const { return pool_.get(); }
  bool allocate(std::span<wire::Frame> frames) override;
  void release(std::span<const wire::Frame> frames) override;

 private:
  bool create(const std::string& name, const Needs& needs, int socket);

  Stack stack_;
  std::unique_ptr<rte_mempool, void (*)(rte_mempool*)> pool_;
};

}  // namespace mrc::dpdk
