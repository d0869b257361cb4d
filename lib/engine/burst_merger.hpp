// Merges the bursts that one poll took from the planes, so that each QP's writes come in the order
// of their PSNs. A packet in order costs the responder less, above all on a QP that keeps RC's
// order.
//
// A sender uses the planes in turn, so the next write is usually at the head of the next plane. The
// merger reads headers that nothing has checked yet, and so decides only the order. SENDs and
// responses count as writes here.
#pragma once

#include <array>
#include <span>
#include <utility>

#include "topology/plane.hpp"
#include "wire/header_predictor.hpp"

namespace mrc::engine {

class BurstMerger {
 public:
  using Predictors = std::array<wire::HeaderPredictor, path::kMaxPlanes>;

  // `predictors` know where each plane's frames have their BTH.
  explicit BurstMerger(const Predictors& predictors) : predictors_(predictors) {}

  // `frames` must not be empty, and must stay valid until merge() returns.
  void add(path::Plane plane, std::span<wire::Frame> frames) {
    bursts_[plane] = {frames.data(), frames.data() + frames.size()};
    planes_.insert(plane);
  }

  // Calls `take` with each frame, its plane, whether it seems to be a write to the same QP as the
  // last, and the bytes of the frame that is likely to come next, or null. A plane's frames keep
  // their order.
  template <typename Take>
  void merge(Take take) {
    path::PlaneSet left = std::exchange(planes_, {});
    if (left.empty()) return;
    path::Plane plane = left.after(last_plane_);
    Key expected = expected_;
    for (bool goes_on = true; goes_on;) {
      Key key = key_at(plane);
      if (key != expected) [[unlikely]] {
        plane = choose(left, plane);
        key = key_at(plane);
      }
      const path::Plane arrival = plane;
      Burst& burst = bursts_[plane];
      wire::Frame& frame = *burst.next++;
      if (burst.next == burst.end) left.erase(plane);
      const bool follows = key >> 32 == expected >> 32;
      if (key != kNoWrite) {
        expected = key + 1;
        last_plane_ = plane;
      }
      goes_on = !left.empty();
      if (goes_on) plane = left.after(plane);
      take(frame, arrival, follows, goes_on ? bursts_[plane].next->data : nullptr);
    }
    expected_ = expected;
  }

 private:
  // A key holds a write's QP number in its high half, and its PSN in its low half.
  using Key = uint64_t;
  static constexpr Key kNoWrite = UINT64_MAX;

  struct Burst {
    wire::Frame* next;
    wire::Frame* end;
  };

  Key key_at(path::Plane plane) const {
    const wire::Bth& bth = predictors_[plane].likely_bth(*bursts_[plane].next);
    if (!wire::has_reth(bth.opcode)) return kNoWrite;
    return reinterpret_cast<const wire::Be64*>(&bth.variant)->get() & 0xFFFFFF00FFFFFF;
  }

  // Returns a plane with a control packet at its head, which may hide the next write. Without one,
  // returns the plane with the lowest PSN of the QP that is at the head of `plane`.
  path::Plane choose(path::PlaneSet planes, path::Plane plane) const {
    Key best = key_at(plane);
    for (const path::Plane other : planes - path::PlaneSet::only(plane)) {
      if (best == kNoWrite) break;
      const Key key = key_at(other);
      const bool is_earlier =
          key >> 32 == best >> 32 &&
          wire::Psn(static_cast<uint32_t>(best)).is_after(wire::Psn(static_cast<uint32_t>(key)));
      if (key != kNoWrite && !is_earlier) continue;
      best = key;
      plane = other;
    }
    return plane;
  }

  const Predictors& predictors_;
  path::PlaneSet planes_;
  std::array<Burst, path::kMaxPlanes> bursts_{};
  // The last write came from this plane, and the next one should have this key.
  path::Plane last_plane_ = 0;
  Key expected_ = 0;
};

}  // namespace mrc::engine
