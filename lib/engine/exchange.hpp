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

// Lends frames from one engine to another. They are neither copied nor given away: the lender
// takes them back when they have been read, so each engine's pool stays its own.
class HandOverRing : NonMovable {
 public:
  static constexpr size_t kCapacity = 512;
  struct Entry {
    wire::Frame frame;
    path::Plane plane;
  };

  // The lender's side. What is pushed is seen after publish(), which returns whether there was any.
  size_t room() const { return kCapacity - (pushed_ - reclaimed_); }
  void push(const Entry& entry) { entries_[pushed_++ % kCapacity] = entry; }
  bool publish() {
    if (published_.load(std::memory_order_relaxed) == pushed_) return false;
    published_.store(pushed_, std::memory_order_release);
    return true;
  }
  void reclaim(wire::FramePool& pool);

  // The reader's side. Calls `read` with up to `most` entries, and returns how many.
  template <typename Read>
  size_t take(size_t most, Read read) {
    const size_t first = read_.load(std::memory_order_relaxed);
    const size_t count = std::min(most, published_.load(std::memory_order_acquire) - first);
    for (size_t i = 0; i < count; ++i) read(entries_[(first + i) % kCapacity]);
    if (count > 0) read_.store(first + count, std::memory_order_release);
    return count;
  }
  size_t unread() const {
    return published_.load(std::memory_order_relaxed) - read_.load(std::memory_order_relaxed);
  }

 private:
  alignas(128) size_t pushed_ = 0;
  size_t reclaimed_ = 0;
  alignas(128) std::atomic<size_t> published_ = 0;
  alignas(128) std::atomic<size_t> read_ = 0;
  alignas(128) std::array<Entry, kCapacity> entries_{};
};

// What a device's engines have between them: a ring for each ordered pair, and a doorbell each.
class Exchange : NonMovable {
 public:
  explicit Exchange(unsigned engines)
      : engines_(engines), rings_(engines > 1 ? engines * engines : 0), own_doorbells_(engines) {
    for (Doorbell& doorbell : own_doorbells_) doorbells_.push_back(&doorbell);
  }

  unsigned engines() const { return engines_; }
  // The QP numbers are cut into equal ranges. The endpoint's falls to the first engine.
  unsigned owner_of(uint32_t qpn) const { return qpn * engines_ >> 24; }

  HandOverRing& ring(unsigned from, unsigned to) { return rings_[from * engines_ + to]; }
  Doorbell& doorbell(unsigned engine) { return *doorbells_[engine]; }
  // For an engine that another process wakes too.
  void replace_doorbell(unsigned engine, Doorbell& shared) { doorbells_[engine] = &shared; }

 private:
  unsigned engines_;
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
