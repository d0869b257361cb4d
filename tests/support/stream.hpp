// A connection that keeps writes posted, over links that have a rate, a queue and faults. The tests
// of recovery and of sick planes measure its goodput in virtual time.
#pragma once

#include <array>
#include <deque>
#include <functional>

#include "support/connection.hpp"

namespace mrc::test {

// One direction of one plane's link.
struct TestLink {
  // Queues the frame behind the earlier ones, or drops it.
  void carry(Flight& flight, Instant now, Random& random);

  double gbps = 25;
  // A frame that finds this many frames queued is dropped.
  size_t queue = SIZE_MAX;
  Duration delay{};
  double loss = 0;
  // A larger frame is dropped.
  size_t largest_frame = SIZE_MAX;
  // Each queued frame will have left at its time in this list.
  std::deque<Instant> departures;
};

struct Stream : Connection {
  struct Load {
    uint32_t write_size = 64 << 10;
    size_t writes_posted = 64;
  };

  Stream(const Terms& terms, const TestFabric& fabric);

  // Returns the number of writes completed meanwhile. Throws if the QP fails.
  double run(Duration time);
  double resent_share() const;
  uint64_t sent_on(path::Plane plane) const { return a.node.counters().planes[plane].packets_sent; }
  void set_rate(double gbps);

  Load load;
  // The forward links carry the data, and the backward links the responses.
  std::array<TestLink, path::kMaxPlanes> forward;
  std::array<TestLink, path::kMaxPlanes> backward;
  // This hook is called with each frame that its link has not dropped.
  std::function<void(Flight&)> impair = [](Flight&) {};
  Random random;

 private:
  size_t posted_ = 0;
};

}  // namespace mrc::test
