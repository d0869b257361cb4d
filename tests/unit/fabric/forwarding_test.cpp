// What one switch does with an outer address.
#include "fabric/forwarding.hpp"

#include <string>

#include "support/catch.hpp"

using namespace mrc;
using fabric::Tier;

namespace {

// Two T0s of two hosts each, and two T1s.
fabric::Fabric four_hosts() {
  return fabric::parse_fabric("[fabric]\nplanes = 2\nradix = 4\nhosts = 4");
}

std::string way_of(const char* destination) {
  std::string names;
  for (const fabric::Node& node :
       fabric::trace(four_hosts(), {Tier::kHost, 0, 0}, *wire::IpAddress::parse(destination))) {
    names += node.name() + " ";
  }
  return names;
}

}  // namespace

TEST_CASE("uN and uA lead a packet along the path that its address spells") {
  CHECK(way_of("fcbb:bb00:2000:4001:2001:6001::") == "p0.h0 p0.t0.0 p0.t1.1 p0.t0.1 p0.h3 ");
  CHECK(way_of("fcbb:bb00:2000:e002:2001:6000::") == "p0.h0 p0.t0.0 p0.t1.0 p0.t0.1 p0.h2 ");
}

TEST_CASE("a uSID of no neighbour, or of another plane, goes no further") {
  CHECK(way_of("fcbb:bb00:2000:4002:2001:6001::") == "p0.h0 p0.t0.0 ");
  CHECK(way_of("fcbb:bb00:2000:4401:2401:6401::") == "p0.h0 p0.t0.0 ");
}

TEST_CASE("where a carrier ends, the SRH gives the next, if it is all there") {
  struct {
    wire::Ipv6Header header;
    wire::Srh srh;
    wire::IpAddress segment;
  } packet{};
  packet.header.hop_limit = 9;
  packet.header.next_header = wire::kProtocolRouting;
  packet.header.destination = *wire::IpAddress::parse("fcbb:bb00:2000::");
  packet.srh.segments_left = 1;
  packet.segment = *wire::IpAddress::parse("fcbb:bb00:6001::");
  auto cut_short = packet;
  CHECK(!fabric::forward(four_hosts(), {Tier::kT0, 0, 0}, cut_short.header, sizeof packet - 1));

  const auto egress =
      fabric::forward(four_hosts(), {Tier::kT0, 0, 0}, packet.header, sizeof packet);
  REQUIRE(egress);
  CHECK(egress->cable.lower.name() == "p0.h1");
  CHECK(packet.srh.segments_left == 0);
  CHECK(packet.header.hop_limit == 8);
}

TEST_CASE("an ECN mark counts only on a packet that can take it and does not have it") {
  wire::Ipv6Header header{};
  CHECK_FALSE(fabric::mark_congested(header));
  header.set_flow(wire::TrafficClass::of(0, wire::Ecn::kCapable), 0);
  CHECK(fabric::mark_congested(header));
  CHECK(header.traffic_class().ecn() == wire::Ecn::kCongested);
  CHECK_FALSE(fabric::mark_congested(header));
}
