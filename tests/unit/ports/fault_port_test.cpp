// Tests of the port wrapper that injects loss, reordering, delay and outages.
#include "ports/fault_port.hpp"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

// A FaultPort over a port that notes what comes out, and when.
struct Rig {
  explicit Rig(const char* spec)
      : port(inner, pool, config::parse_faults(spec, 1)[0], epoch, seed()) {
    inner.on_transmit = [this](Bytes bytes, Instant when) {
      out.push_back(std::move(bytes));
      times.push_back(when);
    };
  }

  void send(const Bytes& bytes) {
    wire::Frame frame{};
    REQUIRE(pool.allocate({&frame, 1}));
    std::copy(bytes.begin(), bytes.end(), frame.data);
    frame.size = static_cast<uint32_t>(bytes.size());
    REQUIRE(port.transmit({&frame, 1}, now) == 1);
  }
  // Frames of 976 bytes, 1000 with their gap, each filled with its number.
  void send_numbered(uint16_t count) {
    for (uint16_t number = 0; number < count; ++number) {
      Bytes bytes(976);
      for (size_t i = 0; i < bytes.size(); i += 2) std::memcpy(&bytes[i], &number, 2);
      send(bytes);
    }
    while (port.deadline() != kNever) port.receive({}, now = port.deadline());
    CHECK(pool.in_use() == 0);
  }
  int number(size_t index) const { return out[index][0] | out[index][1] << 8; }

  HeapPool pool;
  TestPort inner{pool};
  engine::FaultEpoch epoch{{}};
  engine::FaultPort port;
  Instant now{};
  std::vector<Bytes> out;
  std::vector<Instant> times;
};

bool near(size_t count, double expected) {
  return std::abs(static_cast<double>(count) - expected) < 0.2 * expected;
}

}  // namespace

TEST_CASE("a faulty port loses, doubles and corrupts its share") {
  Rig lossy("loss=10%");
  lossy.send_numbered(10000);
  CHECK(near(10000 - lossy.out.size(), 1000));
  Rig doubling("dup=10%");
  doubling.send_numbered(10000);
  CHECK(near(doubling.out.size() - 10000, 1000));
  Rig corrupting("corrupt=10%");
  corrupting.send_numbered(10000);
  const auto damaged = [](const Bytes& bytes) {
    return !std::equal(bytes.begin() + 2, bytes.end(), bytes.begin());
  };
  CHECK(near(std::count_if(corrupting.out.begin(), corrupting.out.end(), damaged), 1000));
}

TEST_CASE("a faulty port holds frames back for at most 256 others, and lets the last go in time") {
  Rig rig("reorder=10%");
  rig.send_numbered(10000);
  REQUIRE(rig.out.size() == 10000);
  size_t late = 0;
  int highest = 0;
  for (size_t i = 0; i < rig.out.size(); ++i) {
    highest = std::max(highest, rig.number(i));
    late += rig.number(i) < highest ? 1 : 0;
    REQUIRE(highest - rig.number(i) <= 256);
  }
  CHECK(near(late, 1000));
  CHECK(rig.times.back() == Instant(engine::FaultPort::kLongestHold));
}

TEST_CASE("a faulty port paces, drops at the tail and delays") {
  Rig rig("rate=1G,queue=100,delay=50us");
  rig.send_numbered(300);
  REQUIRE(rig.out.size() == 100);
  CHECK(rig.number(99) == 99);
  CHECK(rig.times[0] == Instant(58us));
  CHECK(rig.times[99] == Instant(850us));
}

TEST_CASE("an outage is counted from the first data packet, and cuts both ways") {
  Connection c;
  const Bytes data = Impostor(c.a, c.b).make({}).bytes;
  Rig rig("down=1s..2s");
  const auto passes_at = [&](Duration time, const Bytes& bytes) {
    rig.now = Instant(time);
    rig.out.clear();
    rig.send(bytes);
    rig.inner.inbox.emplace(rig.now, bytes);
    wire::Frame frame{};
    CHECK(rig.port.receive({&frame, 1}, rig.now) == rig.out.size());
    return !rig.out.empty();
  };
  CHECK(passes_at(0s, Bytes(60)));
  CHECK(passes_at(1500ms, data));
  CHECK(passes_at(2499ms, data));
  CHECK_FALSE(passes_at(2500ms, data));
  CHECK_FALSE(passes_at(3499ms, Bytes(60)));
  CHECK(passes_at(3500ms, data));
}
