// A packet in a run must fare exactly as it would alone.
#include <algorithm>
#include <functional>
#include <tuple>
#include <vector>

#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

struct RunOutcome {
  Bytes memory;
  ibv_qp_state state;
  uint64_t packets;
  uint64_t messages;
  uint64_t bad_icrcs;
  size_t immediates;

  bool operator==(const RunOutcome&) const = default;
};

using Spoiler = std::function<Flight(Impostor&, Impostor::Write)>;

// Sends eight writes, of which `spoil` makes the sixth. The engine takes them `burst` at a time.
RunOutcome outcome_of_run(size_t burst, const TestFabric& fabric, const Spoiler& spoil) {
  Connection c({.memory = 4096}, fabric);
  c.b.post_receives(1);
  Impostor peer(c.a, c.b);
  peer.send(Impostor::Write{.time = wire::Tseth{}});
  c.b.node.ports[0]->burst = burst;
  for (int32_t packet = 1; packet < 8; ++packet) {
    const Impostor::Write write{.packet = packet,
                                .offset = 64U * packet,
                                .length = 16,
                                .fill = static_cast<uint8_t>(packet),
                                .time = wire::Tseth{}};
    c.bed.launch(packet == 5 ? spoil(peer, write) : peer.make(write));
  }
  c.bed.run_for(50us);
  c.b.poll();
  const transport::Counters& counters = c.b.node.counters();
  return {c.b.memory,
          c.b.state(),
          counters.data_packets,
          counters.messages_received,
          counters.dropped(transport::Drop::kBadIcrc),
          c.b.received.size()};
}

Spoiler changing(const std::function<void(Impostor::Write&)>& change) {
  return [=](Impostor& peer, Impostor::Write write) {
    change(write);
    return peer.make(write);
  };
}

Spoiler routing(const std::function<void(wire::Route&)>& change) {
  return [=](Impostor& peer, Impostor::Write write) {
    const wire::Route usual = peer.route;
    change(peer.route);
    Flight flight = peer.make(write);
    peer.route = usual;
    return flight;
  };
}

}  // namespace

TEST_CASE("a run of writes makes every check that a single write gets") {
  TestFabric fabric{.planes = 1, .ipv4 = GENERATE(false, true)};
  fabric.routing.srh = GENERATE(false, true);
  const RunOutcome clean = outcome_of_run(16, fabric, changing([](auto& /*write*/) {}));
  CHECK(clean.packets == 8);
  CHECK(clean == outcome_of_run(1, fabric, changing([](auto& /*write*/) {})));

  const std::vector<Spoiler> spoilers{
      changing([](auto& write) { write.key = 12345; }),
      changing([](auto& write) { write.offset = 4090; }),
      changing([](auto& write) { write.message_length = 17; }),
      changing([](auto& write) { write.length = 15; }),
      changing([](auto& write) { write.opcode = wire::Opcode::kWriteMiddle; }),
      changing([](auto& write) { write.opcode = static_cast<wire::Opcode>(0xC4); }),
      changing([](auto& write) {
        write.opcode = wire::Opcode::kWriteOnlyImmediate;
        write.length = 12;
      }),
      routing([](wire::Route& route) { route.source.bytes.back() ^= 8; }),
      routing([](wire::Route& route) { route.destination.bytes.back() ^= 8; }),
      routing([](wire::Route& route) { route.p_key = 0x8001; }),
      [](Impostor& peer, Impostor::Write write) {
        Flight flight = peer.make(write);
        flight.bytes[flight.bytes.size() - 8] ^= 1;
        return flight;
      }};
  for (size_t index = 0; index < spoilers.size(); ++index) {
    CAPTURE(index);
    const RunOutcome spoilt = outcome_of_run(16, fabric, spoilers[index]);
    CHECK(spoilt != clean);
    CHECK(spoilt == outcome_of_run(1, fabric, spoilers[index]));
  }
}

TEST_CASE("a run of writes fares like single writes, whatever is missing or repeated") {
  Random random(seed());
  const auto ordering = GENERATE(transport::Ordering::kMrc, transport::Ordering::kRc);
  for (int round = 0; round < 100; ++round) {
    std::vector<int32_t> packets;
    for (int32_t packet = 1; packets.size() < 30; ++packet) {
      if (random.chance(0.15)) packet = 1 + static_cast<int32_t>(random.below(24));
      packets.push_back(packet);
    }
    const auto outcome = [&](size_t burst) {
      Connection c({.ordering = ordering, .memory = 4096}, {.planes = 1});
      Impostor peer(c.a, c.b);
      peer.send(Impostor::Write{.time = wire::Tseth{}});
      c.b.node.ports[0]->burst = burst;
      uint8_t fill = 0;
      for (const int32_t packet : packets) {
        c.bed.launch(peer.make({.packet = packet,
                                .offset = 64U * packet,
                                .length = 16,
                                .fill = ++fill,
                                .time = wire::Tseth{}}));
      }
      c.bed.run_for(100us);
      const transport::Counters& counters = c.b.node.counters();
      return std::tuple(c.b.memory, counters.data_packets, counters.messages_received,
                        counters.packets_out_of_order,
                        counters.dropped(transport::Drop::kDuplicate),
                        peer.heard(wire::Opcode::kAck).back().bth->psn().value());
    };
    CAPTURE(packets);
    REQUIRE(outcome(16) == outcome(1));
  }
}

TEST_CASE("a run of responses or of a SEND makes every check that a single packet gets") {
  const bool is_send = GENERATE(false, true);
  const auto opcode_of = [&](int32_t packet) {
    using enum wire::Opcode;
    return !is_send ? kResponse : packet == 0 ? kSendFirst : packet == 7 ? kSendLast : kSendMiddle;
  };
  // The message has eight packets, and its scatter list breaks off in the seventh.
  const auto outcome = [&](size_t burst, const Spoiler& spoil) {
    Connection c(plain_terms(), {.planes = 1});
    Impostor peer(c.a, c.b);
    std::vector list{c.b.element(0, 6500), c.b.element(20000, 1692)};
    ibv_send_wr read = c.b.request_to(c.a, IBV_WR_RDMA_READ, 0, 0);
    read.sg_list = list.data();
    read.num_sge = 2;
    REQUIRE((is_send ? c.b.post_receive(list) : c.b.post(read)) == 0);
    c.b.node.ports[0]->burst = burst;
    for (int32_t packet = 0; packet < 8; ++packet) {
      const Impostor::Write response{.opcode = opcode_of(packet),
                                     .packet = packet,
                                     .length = 1024,
                                     .message_length = 8192,
                                     .key = 0,
                                     .fill = static_cast<uint8_t>(packet + 1),
                                     .time = wire::Tseth{},
                                     .address = 1024U * packet,
                                     .number = 1};
      c.bed.launch(packet == 4 ? spoil(peer, response) : peer.make(response));
      if (packet == 0) c.bed.run_for(20us);
    }
    c.bed.run_for(50us);
    c.b.poll();
    return std::tuple(c.b.memory, c.b.state(), c.b.node.counters().data_packets,
                      c.b.sent.size() + c.b.received.size());
  };
  const auto clean = outcome(16, changing([](auto& /*response*/) {}));
  CHECK(std::get<0>(clean)[21691] == 8);
  CHECK(clean == outcome(1, changing([](auto& /*response*/) {})));

  const std::vector<Spoiler> spoilers{
      changing([](auto& response) { response.key = 0x2000062; }),
      changing([](auto& response) { response.address = 0; }),
      changing([](auto& response) { response.packet = 3; }),
      changing([](auto& response) { response.message_length = 8193; }),
      changing([](auto& response) { response.length = 1020; }),
      changing([](auto& response) { response.opcode = wire::Opcode::kWriteMiddle; }),
      routing([](wire::Route& route) { route.source.bytes.back() ^= 8; }),
      [](Impostor& peer, Impostor::Write response) {
        Flight flight = peer.make(response);
        flight.bytes[flight.bytes.size() - 8] ^= 1;
        return flight;
      }};
  for (size_t index = 0; index < spoilers.size(); ++index) {
    CAPTURE(index);
    const bool differs = outcome(16, spoilers[index]) != clean;
    const bool fares_alike = outcome(16, spoilers[index]) == outcome(1, spoilers[index]);
    CHECK(differs);
    CHECK(fares_alike);
  }
}
