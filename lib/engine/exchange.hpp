// The rings and doorbells through which the engines of a device pass received frames to each other.
//
// MRC varies the headers of a QP's packets to spread them over many paths, so a NIC's receive-side
// scaling (RSS) may deliver a frame to any engine. That engine lends the frame to the engine that
// owns the QP. The frame is not copied, and the lender takes the buffer back afterwards, so each
// frame pool is used by one engine only.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "engine/doorbell.hpp"
#include "topology/plane.hpp"
#include "wire/frame.hpp"

namespace mrc::engine {

// A lock-free ring through which one engine lends frames to one other engine.
class HandOverRing : NonMovable {
 public:
  static constexpr size_t kCapacity = 512;
  struct Entry {
    wire::Frame frame;
    path::Plane plane;
  };

  // The lending engine calls these four functions, and may push() only if there is room(). The
  // reading engine sees pushed entries only after publish(), which returns whether any were new.
  // reclaim() releases to `pool` the frames that have been read, and only then is their room free.
  size_t room() const { return kCapacity - (pushed_ - reclaimed_); }
  void push(const Entry& entry) { entries_[pushed_++ % kCapacity] = entry; }
  bool publish() {
    if (published_.load(std::memory_order_relaxed) == pushed_) return false;
    published_.store(pushed_, std::memory_order_release);
    return true;
  }
  void reclaim(wire::FramePool& pool);

  // The reading engine calls take(), which passes up to `most` entries to `read` and returns how
  // many. The frames stay the lender's, so `read` must neither keep nor release them.
  template <typename Read>
  size_t take(size_t most, Read read) {
    const size_t first = read_.load(std::memory_order_relaxed);
    const size_t count = std::min(most, published_.load(std::memory_order_acquire) - first);
    for (size_t i = 0; i < count; ++i) read(entries_[(first + i) % kCapacity]);
    if (count > 0) read_.store(first + count, std::memory_order_release);
    return count;
  }
  // Returns how many published entries take() has yet to pass on.
  size_t unread() const {
    return published_.load(std::memory_order_relaxed) - read_.load(std::memory_order_relaxed);
  }

 private:
  // These are running totals of entries. Each thread's counters have cache lines of their own.
  alignas(128) size_t pushed_ = 0;
  size_t reclaimed_ = 0;
  alignas(128) std::atomic<size_t> published_ = 0;
  alignas(128) std::atomic<size_t> read_ = 0;
  alignas(128) std::array<Entry, kCapacity> entries_{};
};

// Holds a ring for each ordered pair of engines, and for each engine a doorbell, which wakes the
// engine's thread.
class Exchange : NonMovable {
 public:
  // The process's QP numbers differ in their low `qpn_bits`.
  explicit Exchange(unsigned engines, unsigned qpn_bits = 24)
      : engines_(engines),
        qpn_bits_(qpn_bits),
        rings_(engines > 1 ? engines * engines : 0),
        own_doorbells_(engines) {
    for (Doorbell& doorbell : own_doorbells_) doorbells_.push_back(&doorbell);
  }

  unsigned engines() const { return engines_; }
  // Each engine owns an equal part of the process's QP numbers. QP number 2, to which peers send
  // endpoint operations (requests to the device as a whole), thus belongs to the first engine.
  unsigned owner_of(uint32_t qpn) const {
    return (qpn & ((1U << qpn_bits_) - 1)) * engines_ >> qpn_bits_;
  }

  HandOverRing& ring(unsigned from, unsigned to) { return rings_[from * engines_ + to]; }
  Doorbell& doorbell(unsigned engine) { return *doorbells_[engine]; }
  // Gives the engine a doorbell in shared memory, so that another process can wake the engine too.
  // Call this before the engines' threads start.
  void replace_doorbell(unsigned engine, Doorbell& shared) { doorbells_[engine] = &shared; }

 private:
  unsigned engines_;
  unsigned qpn_bits_;
  std::vector<HandOverRing> rings_;
  std::vector<Doorbell> own_doorbells_;
  std::vector<Doorbell*> doorbells_;
};

inline void HandOverRing::reclaim(wire::FramePool& pool) {
  if (reclaimed_ == pushed_) return;
  std::array<wire::Frame, 64> burst;
  for (const size_t end = read_.load(std::memory_order_acquire); reclaimed_ != end;) {
    size_t count = 0;
    while (count < burst.size() && reclaimed_ != end)
      burst[count++] = entries_[reclaimed_++ % kCapacity].frame;
    pool.release(std::span(burst).first(count));
  }
}

}  // namespace mrc::engine
