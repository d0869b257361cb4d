// A packet that is sent in a run must be the packet that would have been sent alone.
#include <algorithm>
#include <vector>

#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

// Records the data packets that `a` sends.
struct SentWrites {
  explicit SentWrites(Connection& c) {
    c.bed.tamper = [this](const Flight& flight) {
      if (flight.from == 0 && wire::is_write(flight.opcode())) flights.push_back(flight);
    };
  }
  std::vector<Flight> in_order() const {
    std::vector<Flight> sorted = flights;
    std::stable_sort(sorted.begin(), sorted.end(),
                     [](const Flight& a, const Flight& b) { return b.psn().is_after(a.psn()); });
    return sorted;
  }

  std::vector<Flight> flights;
};

// Returns a frame without the fields that depend on when it left.
Bytes timeless(const Flight& flight) {
  const wire::Packet packet = flight.packet();
  Bytes bytes(flight.bytes.begin(), flight.bytes.end() - wire::kIcrcSize);
  const auto byte_of = [&](const void* field) {
    return &bytes[static_cast<const uint8_t*>(field) - flight.bytes.data()];
  };
  *byte_of(&packet.bth->flags) &= ~wire::Bth::kAckRequest;
  std::fill_n(byte_of(&packet.tseth->timestamp), 2, 0);
  return bytes;
}

// Sends 40 writes, of which every 13th has an immediate, and returns their frames.
std::vector<Bytes> frames_of_writes(const TestFabric& fabric, uint32_t size, bool in_runs) {
  constexpr size_t kWrites = 40;
  Connection c({}, fabric);
  const SentWrites sent(c);
  c.b.post_receives(kWrites);
  for (size_t index = 0; index < kWrites; ++index) {
    ibv_send_wr write = c.a.write_to(c.b, index * size, size);
    if (index % 13 == 12) write.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    if (index % 9 == 0 && size <= 512) {
      write.send_flags |= IBV_SEND_INLINE;
      write.sg_list->addr = reinterpret_cast<uintptr_t>(&c.a.memory[index * size]);
    }
    REQUIRE(c.a.post(write) == 0);
    if (!in_runs) REQUIRE(c.complete(index + 1));
  }
  REQUIRE(c.complete(kWrites));
  CHECK(c.arrived(0, kWrites * size));
  CHECK(c.a.node.packets_sent() == sent.flights.size());
  CHECK(c.a.node.counters().data_bytes == kWrites * size);
  CHECK(c.a.node.counters().bytes_acknowledged == kWrites * size);
  CHECK(c.a.node.counters().packets_resent == 0);
  std::vector<Bytes> frames;
  for (const Flight& flight : sent.in_order()) frames.push_back(timeless(flight));
  return frames;
}

}  // namespace

TEST_CASE("a run of packets has the frames of packets that are sent one by one") {
  TestFabric fabric{.ipv4 = GENERATE(false, true)};
  fabric.routing.srh = GENERATE(false, true);
  const uint32_t size = GENERATE(1U, 8U, 13U, 255U, 256U, 1023U, 1024U, 1025U, 2048U, 9000U);
  CAPTURE(size);
  CHECK(frames_of_writes(fabric, size, true) == frames_of_writes(fabric, size, false));
}

TEST_CASE("a run of packets stops before a bad lkey") {
  Connection c;
  const SentWrites sent(c);
  for (size_t index = 0; index < 20; ++index) {
    const ibv_send_wr write = c.a.write_to(c.b, index * 8, 8);
    if (index == 11) write.sg_list->addr = End::kIova + c.a.memory.size() - 7;
    REQUIRE(c.a.post(write) == 0);
  }
  REQUIRE(c.complete(20));
  CHECK(sent.flights.size() == 11);
  CHECK(c.a.sent[10].status == IBV_WC_SUCCESS);
  CHECK(c.a.sent[11].status == IBV_WC_LOC_PROT_ERR);
}

TEST_CASE("a run of packets ends at the congestion window with an ack request") {
  const uint32_t window = GENERATE(70000U, 80000U, 100000U);
  Connection c({}, {.window_bytes = window});
  Impostor peer(c.b, c.a);
  REQUIRE(c.a.post(c.a.write_to(c.b, 0, 512 << 10)) == 0);
  c.bed.run_for(10us);
  const wire::Packet any = peer.flights.at(0).packet();
  const size_t fitting = window / wire::nominal_size(any.udp->length.get());
  REQUIRE(peer.flights.size() == fitting);
  for (const Flight& flight : peer.flights) {
    const int32_t packet = flight.psn() - peer.psn(0) + 1;
    CHECK(flight.packet().bth->ack_requested() == std::cmp_equal(packet, fitting));
  }
}

TEST_CASE("a QP without immediates asks for one acknowledgement of a burst of writes") {
  Connection c({.mrc = {.wimm = {.max_wimm = 0}}, .mrc_mask = MRC_QP_MAX_WIMM});
  const SentWrites sent(c);
  for (size_t index = 0; index < 20; ++index)
    REQUIRE(c.a.post(c.a.write_to(c.b, index * 64, 8 + index % 2)) == 0);
  REQUIRE(c.complete(20));
  CHECK(std::count_if(sent.flights.begin(), sent.flights.end(), [](const Flight& flight) {
          return flight.packet().bth->ack_requested();
        }) == 1);
}
