// Many pairs of QPs on one Testbed, for tests of what QPs cost one another.
#pragma once

#include <deque>

#include "support/connection.hpp"

namespace mrc::test {

// Two connected QPs, with `a` on node 0 and `b` on node 1.
struct QpPair : NonMovable {
  QpPair(Testbed& bed, const Terms& terms) : a(bed, 0, terms), b(bed, 1, terms) {
    a.connect(b.node.address(), b.qpn());
    b.connect(a.node.address(), a.qpn());
  }

  // Polls `a`, and posts writes of `size` bytes until `depth` are outstanding.
  void keep_busy(uint32_t size, size_t depth) {
    a.poll();
    for (; posted - a.sent.size() < depth; ++posted) a.post(a.write_to(b, 0, size));
  }

  End a;
  End b;
  size_t posted = 0;
};

struct Crowd : std::deque<QpPair> {
  Crowd(Testbed& bed, size_t count, const Terms& terms) {
    while (size() < count) emplace_back(bed, terms);
  }
};

}  // namespace mrc::test
