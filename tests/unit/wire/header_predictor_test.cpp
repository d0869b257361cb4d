// The predictor must never accept a frame that the parser would read differently.
#include "wire/header_predictor.hpp"

#include <algorithm>
#include <cstring>

#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;
using namespace mrc::wire;

namespace {

struct Shape {
  Encapsulation encapsulation;
  bool ipv4;
  uint16_t vlan;
};

// The buffer has its full capacity, as a port's has.
struct SampleFrame {
  SampleFrame(const Shape& shape, Opcode opcode, size_t payload) {
    Route route;
    route.source = *IpAddress::parse(shape.ipv4 ? "192.0.2.1" : "2001:db8::1");
    route.destination = *IpAddress::parse(shape.ipv4 ? "192.0.2.2" : "2001:db8::2");
    route.encapsulation = shape.encapsulation;
    const size_t body = opcode == Opcode::kAck ? sizeof(Aeth)
                        : opcode == Opcode::kSack
                            ? sizeof(Sack)
                            : sizeof(Meth) + sizeof(Tseth) + sizeof(Reth) + payload +
                                  (has_immediate(opcode) ? sizeof(ImmDt) : 0);
    FrameWriter writer(buffer.data(), {.vlan = shape.vlan}, FrameTemplate(route), {{7, 50000}},
                       TrafficClass::of(26, Ecn::kCapable), body);
    writer.start(opcode, Psn(77), is_write(opcode) ? Bth::kTimestamped : 0);
    writer.append_payload(Bytes(body, 0x5A).data(), body);
    size = writer.finish();
  }

  Frame frame() { return {buffer.data(), nullptr, size}; }

  Bytes buffer = Bytes(kFrameCapacity);
  uint32_t size = 0;
};

template <typename Header>
bool same(const Header* first, const Header* second) {
  if (first == nullptr || second == nullptr) return first == second;
  return std::ranges::equal(std::as_bytes(std::span(first, 1)),
                            std::as_bytes(std::span(second, 1)));
}

bool parser_agrees(const Frame& frame, const Packet& predicted, const Packet& learnt) {
  Packet parsed;
  return parse(frame.bytes(), {}, parsed) == ParseResult::kOk && parsed.trim == Trim::kNone &&
         !parsed.in_transit() && parsed.destination() == learnt.destination() &&
         (parsed.vlan == nullptr ? learnt.vlan == nullptr
                                 : parsed.vlan->id() == learnt.vlan->id()) &&
         same(parsed.ipv4, predicted.ipv4) && same(parsed.ipv6, predicted.ipv6) &&
         same(parsed.udp, predicted.udp) && same(parsed.bth, predicted.bth) &&
         same(parsed.meth, predicted.meth) && same(parsed.tseth, predicted.tseth) &&
         same(parsed.reth, predicted.reth) && same(parsed.immediate, predicted.immediate) &&
         parsed.payload.size() == predicted.payload.size() &&
         (parsed.payload.empty() || parsed.payload.data() == predicted.payload.data()) &&
         parsed.covered == predicted.covered && parsed.icrc == predicted.icrc &&
         parsed.congested == predicted.congested;
}

}  // namespace

TEST_CASE("the predictor takes the common packets, and reads any frame as the parser does") {
  const Shape shape{
      GENERATE(Encapsulation::kNone, Encapsulation::kSrv6, Encapsulation::kSrv6WithSrh),
      GENERATE(false, true), static_cast<uint16_t>(GENERATE(0, 100))};
  SampleFrame first(shape, Opcode::kWriteOnly, 8);
  Packet learnt;
  REQUIRE(parse(first.frame().bytes(), {}, learnt) == ParseResult::kOk);
  HeaderPredictor predictor;
  CHECK(predictor.match(first.frame()) == nullptr);
  predictor.learn(learnt, {});

  for (const Opcode opcode :
       {Opcode::kWriteMiddle, Opcode::kWriteOnlyImmediate, Opcode::kAck, Opcode::kSack}) {
    SampleFrame sample(shape, opcode, 21);
    const auto is_safe = [&] {
      const Packet* predicted = predictor.match(sample.frame());
      return predicted == nullptr || parser_agrees(sample.frame(), *predicted, learnt);
    };
    REQUIRE(predictor.match(sample.frame()) != nullptr);
    REQUIRE(is_safe());
    for (size_t bit = 0; bit < size_t{8} * sample.size; ++bit) {
      sample.buffer[bit / 8] ^= 1U << bit % 8;
      if (!is_safe()) FAIL("bit " << bit << " of opcode " << static_cast<int>(opcode));
      sample.buffer[bit / 8] ^= 1U << bit % 8;
    }
    for (sample.size += 8; sample.size > 0; --sample.size) {
      if (!is_safe()) FAIL("size " << sample.size << " of opcode " << static_cast<int>(opcode));
    }
  }
}

TEST_CASE("a predicted packet's headers stay as they were when the frame changes") {
  SampleFrame sample({Encapsulation::kSrv6, false, 0}, Opcode::kWriteOnly, 8);
  Packet learnt;
  REQUIRE(parse(sample.frame().bytes(), {}, learnt) == ParseResult::kOk);
  HeaderPredictor predictor;
  predictor.learn(learnt, {});
  const Packet* packet = predictor.match(sample.frame());
  REQUIRE(packet != nullptr);
  std::fill(sample.buffer.begin(), sample.buffer.end(), 0);
  CHECK(packet->bth->psn().value() == 77);
  CHECK(packet->reth->key.get() == 0x5A5A5A5A);
}
