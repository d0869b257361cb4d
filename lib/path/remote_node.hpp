// What this device knows about one remote device, the "remote node". For each plane (a port and the
// network behind it), a RemoteNode holds the MAC address of the next hop towards the remote node,
// and whether the remote node has reported its own port as down. All QPs to the remote node share
// one RemoteNode, even across engine threads, so every field is atomic.
#pragma once

#include <array>
#include <atomic>
#include <cstring>

#include "base/non_movable.hpp"
#include "base/time.hpp"
#include "topology/plane.hpp"
#include "wire/address.hpp"

namespace mrc::path {

// What all QPs to one node have seen of one plane. A QP adds to it when it compares its planes.
struct PlaneRecord {
  // This running count of data packets wraps.
  std::atomic<uint32_t> sent = 0;
  // A packet beyond the least MTU of IPv6 last arrived at about this time.
  std::atomic<Instant> large_delivered_at = kLongAgo;
};
using PlaneRecords = std::array<PlaneRecord, kMaxPlanes>;

class RemoteNode : NonMovable {
 public:
  // Returns the planes whose next hop is known.
  PlaneSet resolved() const { return PlaneSet::of_mask(resolved_.load(std::memory_order_acquire)); }
  // Returns the planes on which the remote node's port is down, by its latest port status update.
  PlaneSet reported_down() const { return reported_down_.load(std::memory_order_relaxed); }

  // Returns the MAC address to send to, which is that of the remote node's port or of a gateway.
  // The result is valid only for a plane in resolved().
  wire::MacAddress next_hop(Plane plane) const {
    wire::MacAddress mac;
    write_next_hop(plane, mac.bytes.data());
    return mac;
  }
  // Stores that address straight into a frame, because a copy on the stack would stall its reader.
  void write_next_hop(Plane plane, uint8_t* frame) const {
    const uint64_t word = next_hops_[plane].load(std::memory_order_relaxed);
    std::memcpy(frame, &word, sizeof(wire::MacAddress));
  }
  // Also adds the plane to resolved(). A plane never leaves that set.
  void set_next_hop(Plane plane, const wire::MacAddress& mac) {
    uint64_t word = 0;
    std::memcpy(&word, &mac, sizeof mac);
    next_hops_[plane].store(word, std::memory_order_relaxed);
    resolved_.fetch_or(PlaneSet::only(plane).mask(), std::memory_order_release);
  }
  void set_reported_down(PlaneSet planes) {
    reported_down_.store(planes, std::memory_order_relaxed);
  }

  PlaneRecords& records() { return records_; }

 private:
  std::atomic<unsigned> resolved_ = 0;
  std::atomic<PlaneSet> reported_down_;
  std::array<std::atomic<uint64_t>, kMaxPlanes> next_hops_{};
  // These records change often, so they keep off the cache line that every packet reads.
  alignas(64) PlaneRecords records_;
};

}  // namespace mrc::path
