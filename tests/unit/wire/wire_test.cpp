#include <algorithm>

#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;
using namespace mrc::wire;

namespace {

uint32_t bitwise_crc32(uint32_t sum, std::span<const uint8_t> bytes) {
  sum = ~sum;
  for (const uint8_t byte : bytes) {
    sum ^= byte;
    for (int bit = 0; bit < 8; ++bit) sum = (sum >> 1) ^ ((sum & 1) != 0 ? 0xEDB88320 : 0);
  }
  return ~sum;
}

Bytes sample_frame(Encapsulation encapsulation, bool ipv4, uint16_t vlan, size_t payload) {
  Route route;
  route.source = *IpAddress::parse(ipv4 ? "192.0.2.1" : "2001:db8::1");
  route.destination = *IpAddress::parse(ipv4 ? "192.0.2.2" : "2001:db8::2");
  route.encapsulation = encapsulation;
  route.carrier = route.segment = *IpAddress::parse("fcbb:bb00:6002::");
  route.destination_qp = 0xABCDEF;
  const IpAddress plane_bits = *IpAddress::parse("0:0:400::");
  Bytes frame(kFrameCapacity);
  FrameWriter writer(frame.data(), {.vlan = vlan}, FrameTemplate(route),
                     {{7, 50000}, plane_bits, plane_bits}, TrafficClass::of(26, Ecn::kCapable),
                     sizeof(Meth) + sizeof(Reth) + payload);
  writer.start(Opcode::kWriteOnly, Psn(77));
  writer.append<Meth>();
  writer.append<Reth>().message_length.set(static_cast<uint32_t>(payload));
  writer.append_payload(Bytes(payload + 1, 0x5A).data(), payload);
  frame.resize(writer.finish());
  return frame;
}

}  // namespace

TEST_CASE("PSNs measure the shorter way round") {
  CHECK((Psn(0xFFFFFF) + 1).value() == 0);
  CHECK(Psn(2) - Psn(0xFFFFFE) == 4);
  CHECK(Psn(0xFFFFFE) - Psn(2) == -4);
  CHECK(Psn(0).is_after(Psn(0xFFFFFF)));
  CHECK(Psn(0x7FFFFF).is_after(Psn(0)));
  CHECK_FALSE(Psn(0x800000).is_after(Psn(0)));
}

TEST_CASE("the vector CRCs agree with a bitwise one at every length and alignment") {
  Random random(seed());
  Bytes source(4400);
  for (uint8_t& byte : source) byte = static_cast<uint8_t>(random.next());
  for (size_t size = 0; size < 4300; size += size < 700 ? 1 : 61) {
    const auto data = std::span(source).subspan(random.below(64), size);
    const auto start = static_cast<uint32_t>(random.next());
    const uint32_t sum = bitwise_crc32(start, data);
    CAPTURE(size);
    REQUIRE(crc32(start, data.data(), size) == sum);
    CrcMask ones{};
    Bytes masked(data.begin(), data.end());
    for (size_t i = 0; i < ones.size(); ++i) {
      ones[i] = static_cast<uint8_t>(random.next());
      if (i < size) masked[i] |= ones[i];
    }
    const uint32_t masked_sum = bitwise_crc32(start, masked);
    for (const ClmulWidth width :
         {ClmulWidth::kNone, ClmulWidth::k128, ClmulWidth::k256, ClmulWidth::k512}) {
      if (width > kWidestClmul) break;
      CAPTURE(width);
      Bytes copy(size + 2);
      REQUIRE(masked_crc32(start, data.data(), size, ones, {}, width) == masked_sum);
      REQUIRE(copy_with_crc32(start, &copy[1], data.data(), size, {}, width) == sum);
      REQUIRE(std::equal(data.begin(), data.end(), &copy[1]));
      REQUIRE(copy.front() == 0);
      REQUIRE(copy.back() == 0);
    }
  }
}

TEST_CASE("a written frame parses back in every encapsulation") {
  const auto encapsulation =
      GENERATE(Encapsulation::kNone, Encapsulation::kSrv6, Encapsulation::kSrv6WithSrh);
  const bool ipv4 = GENERATE(false, true);
  const uint16_t vlan = GENERATE(0, 100);
  const size_t payload = GENERATE(0, 1, 255, 4095, 4096);
  const Bytes frame = sample_frame(encapsulation, ipv4, vlan, payload);
  Packet packet;
  REQUIRE(parse(frame, {}, packet) == ParseResult::kOk);
  CHECK(packet.icrc_ok());
  CHECK(packet.payload.size() == payload);
  CHECK(packet.bth->destination_qp.get() == 0xABCDEF);
  CHECK(packet.entropy().joined(EntropyOrder::kLabelHigh) == (ipv4 ? 0 : 7 << 16) + 50000U);
  CHECK((packet.vlan != nullptr ? packet.vlan->id() : 0) == vlan);
  CHECK((packet.srh != nullptr) == (encapsulation == Encapsulation::kSrv6WithSrh));
  REQUIRE((packet.outer != nullptr) == (encapsulation != Encapsulation::kNone));
  if (packet.outer != nullptr) CHECK(packet.outer->destination.to_string() == "fcbb:bb00:6402::");
  CHECK(frame.size() <= 18 + FrameTemplate::packet_size(encapsulation, ipv4, payload));
}

TEST_CASE("a frame that is cut short never parses, and one with padding does") {
  const auto encapsulation = GENERATE(Encapsulation::kNone, Encapsulation::kSrv6WithSrh);
  Bytes frame = sample_frame(encapsulation, GENERATE(false, true), 5, 10);
  for (size_t size = 0; size < frame.size(); ++size) {
    Packet packet;
    REQUIRE(parse(Bytes(frame.data(), frame.data() + size), {}, packet) == ParseResult::kTruncated);
  }
  frame.resize(frame.size() + 7);
  Packet packet;
  CHECK(parse(frame, {}, packet) == ParseResult::kOk);
  CHECK(packet.icrc_ok());
}

TEST_CASE("the iCRC covers every bit but those that switches rewrite") {
  const Bytes frame = sample_frame(Encapsulation::kNone, false, 0, 9);
  const size_t ip = sizeof(EthernetHeader);
  for (size_t bit = ip * 8; bit < frame.size() * 8; ++bit) {
    Bytes changed = frame;
    changed[bit / 8] ^= 0x80 >> bit % 8;
    const size_t byte = bit / 8 - ip;
    const bool variant =
        (bit >= ip * 8 + 4 && byte < 4) || byte == 7 || byte == 46 || byte == 47 || byte == 52;
    Packet packet;
    CAPTURE(byte);
    REQUIRE((parse(changed, {}, packet) == ParseResult::kOk && packet.icrc_ok()) == variant);
  }
}

TEST_CASE("addresses are read strictly and printed in their usual form") {
  CHECK(MacAddress::parse("0A-1b:2C:3d:4E:5f")->to_string() == "0a:1b:2c:3d:4e:5f");
  CHECK_FALSE(MacAddress::parse("0a:1b:2c:3d:4e:5g"));
  CHECK_FALSE(MacAddress::parse("0a:1b:2c:3d:4e"));
  CHECK(IpAddress::parse("::ffff:10.0.0.1")->to_string() == "10.0.0.1");
  CHECK_FALSE(IpAddress::parse("10.0.0"));
  CHECK_FALSE(IpAddress::parse("ff02::1")->is_unicast());
}
