// One engine's pool of mbufs, DPDK's packet buffers. The pool is a stack, so it hands out the
// buffers that are still in the CPU's cache. DPDK's per-lcore caches cannot do that here: they
// serve only DPDK's own threads, and engines run on the application's threads.
#pragma once

#include <rte_mbuf.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "wire/frame.hpp"

namespace mrc::dpdk {

// One call into DPDK moves at most this many frames.
constexpr size_t kLargestBurst = 64;

inline wire::Frame frame_of(rte_mbuf* mbuf) {
  return {rte_pktmbuf_mtod(mbuf, uint8_t*), mbuf, mbuf->data_len};
}
inline rte_mbuf* mbuf_of(const wire::Frame& frame) { return static_cast<rte_mbuf*>(frame.handle); }

class MbufPool final : public wire::FramePool {
 public:
  // What the ports require of a pool.
  struct Needs {
    // These are the number of buffers, and the bytes of frame that each must hold.
    size_t frames = 0;
    size_t frame_size = wire::kFrameCapacity;
    // This is the preferred NUMA node. The pool goes on another node if this one has no memory.
    int socket = SOCKET_ID_ANY;
    // A PCI port needs a thread-safe pool, because a reset frees and allocates mbufs on a thread
    // other than the engine's. Otherwise only one thread uses the pool at a time, and the stack
    // needs no lock.
    bool thread_safe = false;
  };
  // The free mbufs of a pool without a lock are the first `size` objects. The type is public for
  // the callbacks that DPDK calls. A thread-safe pool uses DPDK's own stack or ring instead.
  struct Stack {
    std::vector<void*> objects;
    size_t size = 0;
  };

  // `number` is the engine's index, which makes the pool's name unique.
  MbufPool(size_t number, const Needs& needs);

  rte_mempool* get() const { return pool_.get(); }
  // Allocates all the frames, or none and returns false. More than kLargestBurst frames always
  // fail.
  bool allocate(std::span<wire::Frame> frames) override;
  void release(std::span<const wire::Frame> frames) override;

 private:
  bool create(const std::string& name, const Needs& needs, int socket);

  Stack stack_;
  std::unique_ptr<rte_mempool, void (*)(rte_mempool*)> pool_;
};

}  // namespace mrc::dpdk
