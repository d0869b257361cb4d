#include "runtime/runner/quick_return.hpp"

#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;
using runtime::QuickReturn;

namespace {

struct Caller {
  // Returns whether the message's answers waited for its return.
  bool takes_message(Duration away) {
    const bool waits = policy.on_message(now);
    CHECK(policy.on_return(now += away) == waits);
    CHECK_FALSE(policy.on_return(now));
    return waits;
  }
  uint32_t returns_to_earn_it() {
    uint32_t count = 0;
    while (count < 100000 && !takes_message(1us)) ++count;
    return count;
  }

  QuickReturn policy;
  Instant now{1s};
};

}  // namespace

TEST_CASE("answers never wait for a program that stays away") {
  Caller program;
  for (int i = 0; i < 100; ++i) CHECK_FALSE(program.takes_message(i % 10 == 0 ? 1ms : 1us));
}

TEST_CASE("a program that keeps answers waiting must be prompt for twice as long") {
  Caller program;
  for (const uint32_t factor : {1, 2, 4}) {
    CHECK(program.returns_to_earn_it() == factor * QuickReturn::kLeastRequiredReturns);
    CHECK(program.takes_message(1ms));
  }
  for (int i = 0; i < 5000; ++i) program.takes_message(1us);
  CHECK(program.takes_message(1ms));
  CHECK(program.returns_to_earn_it() == QuickReturn::kLeastRequiredReturns);
}

TEST_CASE("a reply leaves ahead of the answers that waited for it") {
  Connection c({}, {.planes = 1});
  c.bed.run_for(1ms);
  std::vector<wire::Opcode> from_b;
  c.bed.tamper = [&](Flight& flight) {
    if (flight.from == 1) from_b.push_back(flight.opcode());
  };
  REQUIRE(c.a.post(c.a.write_to(c.b, 0, 8)) == 0);
  c.a.node.engine.send_posted(c.bed.now());
  REQUIRE(c.b.node.engine.receive_and_run_timers(c.bed.now() + 5us));
  CHECK(c.arrived(0, 8));
  CHECK(from_b.empty());
  CHECK(c.b.node.engine.deadline() <= c.bed.now());
  REQUIRE(c.b.post(c.b.write_to(c.a, 8, 8)) == 0);
  c.b.node.engine.send_posted(c.bed.now() + 6us);
  CHECK(from_b == std::vector{wire::Opcode::kWriteOnly, wire::Opcode::kAck, wire::Opcode::kSack});
}
