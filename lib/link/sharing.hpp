// What a process must know when it shares the device's ports and address with other processes. Each
// has a range of the QP numbers, which their top bits name, and runs the whole transport for those.
#pragma once

#include <atomic>
#include <cstdint>

namespace mrc::transport {

struct Sharing {
  static constexpr unsigned kRanges = 64;
  static constexpr unsigned kBitsInRange = 18;
  // A process may have this many QPs. The search for a free number would be slow in a full range.
  static constexpr unsigned kMostQps = (1 << kBitsInRange) - 4096;

  static constexpr unsigned range_of(uint32_t qpn) { return qpn >> kBitsInRange; }

  unsigned range;
  // This is false if a server answers neighbours.
  bool answers_neighbours;
  // Only one process of the host answers pings and endpoint operations, and it may change.
  const std::atomic<bool>* answers_for_host;
  // This tells the host's processes from those of another host that was given the same address.
  const char* identity = "";
};

}  // namespace mrc::transport
