// Tests of the encoding of neighbour discovery messages.
#include "wire/neighbour.hpp"

#include <cstddef>

#include "support/catch.hpp"
#include "support/testbed.hpp"

using namespace mrc;
using namespace mrc::test;

TEST_CASE("a neighbour message that is cut short or damaged is not taken for another") {
  wire::NeighbourMessage solicitation;
  solicitation.sender = *wire::IpAddress::parse("2001:db8::1");
  solicitation.target = *wire::IpAddress::parse("2001:db8::2");
  solicitation.plane = 3;
  Bytes frame(wire::kFrameCapacity);
  frame.resize(wire::write_neighbour(frame.data(), {.source = {{2, 0, 0, 0, 0, 1}}, .vlan = 7},
                                     solicitation));
  const auto whole = wire::parse_neighbour(frame);
  REQUIRE(whole);
  REQUIRE(whole->target == solicitation.target);
  REQUIRE(whole->plane == 3);
  REQUIRE(whole->vlan == 7);

  for (size_t size = 0; size < frame.size(); ++size) {
    CHECK_FALSE(wire::parse_neighbour(Bytes(frame.data(), frame.data() + size)));
  }
  constexpr size_t kFirstGuarded = 18 + offsetof(wire::Ipv6Header, payload_length);
  for (size_t bit = 8 * kFirstGuarded; bit < 8 * frame.size(); ++bit) {
    Bytes damaged = frame;
    damaged[bit / 8] ^= 1U << bit % 8;
    CHECK_FALSE(wire::parse_neighbour(damaged));
  }
}
