// Writes between two QPs over links that behave.
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;

TEST_CASE("every size around every path MTU arrives, and nothing beside it") {
  const ibv_mtu mtu = GENERATE(IBV_MTU_256, IBV_MTU_512, IBV_MTU_1024, IBV_MTU_2048, IBV_MTU_4096);
  const uint32_t bytes = 128U << mtu;
  for (const uint32_t size : {0U, 1U, bytes - 1, bytes, bytes + 1, 2 * bytes + 1, 65537U}) {
    CAPTURE(bytes, size);
    Connection c({.mtu = mtu, .first_psn = 0xFFFFFE, .memory = 70000});
    REQUIRE(c.a.post(c.a.write_to(c.b, 3, size)) == 0);
    REQUIRE(c.complete(1));
    CHECK(c.a.sent[0].status == IBV_WC_SUCCESS);
    CHECK(c.untouched(0, 3));
    CHECK(c.arrived(3, size));
    CHECK(c.untouched(3 + size, 100));
    CHECK(c.a.node.packets_sent() == std::max((size + bytes - 1) / bytes, 1U));
  }
}

TEST_CASE("a message of 2 GiB arrives, and one byte more is refused", "[huge]") {
  // One small file, mapped over and over, stands for each of the two huge buffers.
  constexpr size_t kTile = 8 << 20;
  static constexpr size_t kSize = size_t{1} << 31;
  const auto tiled = [&] {
    auto* start =
        static_cast<uint8_t*>(mmap(nullptr, kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    const int file = memfd_create("tile", 0);
    REQUIRE(ftruncate(file, kTile) == 0);
    for (size_t at = 0; at < kSize; at += kTile) {
      REQUIRE(mmap(start + at, kTile, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
                   file, 0) == start + at);
    }
    close(file);
    return std::shared_ptr<uint8_t>(start, [](uint8_t* memory) { munmap(memory, kSize); });
  };
  const auto source = tiled();
  const auto target = tiled();
  for (size_t i = 0; i < kTile; ++i) source.get()[i] = static_cast<uint8_t>(i * 131 >> 5);

  Connection c({.mtu = IBV_MTU_4096});
  using Extent = transport::MemoryRegion::Extent;
  c.a.region.emplace(c.a.node.memory, Extent{End::kDomain, source.get(), kSize, End::kIova, 0});
  c.b.region.emplace(c.b.node.memory, Extent{End::kDomain, target.get(), kSize, End::kIova,
                                             IBV_ACCESS_REMOTE_WRITE});
  CHECK(c.a.post(c.a.write_to(c.b, 0, kSize + 1)) == EINVAL);
  REQUIRE(c.a.post(c.a.write_to(c.b, 0, kSize)) == 0);
  REQUIRE(c.complete(1));
  CHECK(c.a.sent[0].status == IBV_WC_SUCCESS);
  CHECK(c.b.node.counters().total(&transport::PlaneCounters::bytes_received) == kSize);
  CHECK(std::memcmp(source.get(), target.get(), kTile) == 0);
}

TEST_CASE("counters pass 32 bits while the PSN wraps") {
  constexpr uint64_t kNearly = UINT32_MAX - 2;
  Connection c({.first_psn = 0xFFFFFE}, {.planes = 1});
  transport::PlaneCounters& sent = c.a.node.shared.counters.planes[0];
  transport::PlaneCounters& received = c.b.node.shared.counters.planes[0];
  sent.packets_sent = sent.bytes_sent = received.bytes_received = kNearly;
  REQUIRE(c.a.post(c.a.write_to(c.b, 0, 5000)) == 0);
  REQUIRE(c.complete(1));
  CHECK(c.arrived(0, 5000));
  CHECK(c.a.node.packets_sent() == kNearly + 5);
  CHECK(sent.bytes_sent == kNearly + 5000);
  CHECK(received.bytes_received == kNearly + 5000);
}

TEST_CASE("a gather list is joined across packets") {
  Connection c;
  const uint32_t key = c.a.region->key();
  std::array<ibv_sge, 4> pieces{{{End::kIova + 5000, 1000, key},
                                 {0, 0, 0},
                                 {End::kIova + 7, 30, key},
                                 {End::kIova + 9000, 2500, key}}};
  ibv_send_wr write = c.a.write_to(c.b, 0, 0);
  write.sg_list = pieces.data();
  write.num_sge = pieces.size();
  REQUIRE(c.a.post(write) == 0);
  REQUIRE(c.complete(1));
  Bytes expected(&c.a.memory[5000], &c.a.memory[6000]);
  expected.insert(expected.end(), &c.a.memory[7], &c.a.memory[37]);
  expected.insert(expected.end(), &c.a.memory[9000], &c.a.memory[11500]);
  CHECK(std::equal(expected.begin(), expected.end(), c.b.memory.begin()));
  write.num_sge = 5;
  CHECK(c.a.post(write) == EINVAL);
}

TEST_CASE("inline data is taken at the post, from memory that needs no key") {
  Connection c({.mtu = IBV_MTU_256});
  Bytes data(513, 7);
  ibv_send_wr write = c.a.write_to(c.b, 0, 0);
  *write.sg_list = {reinterpret_cast<uintptr_t>(data.data()), 513, 0};
  write.send_flags |= IBV_SEND_INLINE;
  CHECK(c.a.post(write) == EINVAL);
  write.sg_list->length = 512;
  REQUIRE(c.a.post(write) == 0);
  std::fill(data.begin(), data.end(), 9);
  REQUIRE(c.complete(1));
  CHECK(std::count(c.b.memory.begin(), c.b.memory.end(), 7) == 512);
}

TEST_CASE(
    "a full send queue refuses, and a polled completion frees the unsignalled slots before it") {
  Connection c;
  for (int i = 0; i < 256; ++i) {
    ibv_send_wr write = c.a.write_to(c.b, 0, 8);
    if (i != 99) write.send_flags = 0;
    REQUIRE(c.a.post(write) == 0);
  }
  c.bed.run_for(1ms);
  CHECK(c.a.post(c.a.write_to(c.b, 0, 8)) == ENOMEM);
  c.a.poll();
  REQUIRE(c.a.sent.size() == 1);
  CHECK(c.a.sent[0].wr_id == 99);
  int taken = 0;
  while (c.a.post(c.a.write_to(c.b, 0, 8)) == 0) ++taken;
  CHECK(taken == 100);
}

TEST_CASE("an immediate's completion carries its value and the message's length") {
  Connection c;
  c.b.post_receives(1);
  ibv_send_wr write = c.a.write_to(c.b, 0, GENERATE(0, 3000));
  write.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
  write.imm_data = 0x01020304;
  REQUIRE(c.a.post(write) == 0);
  REQUIRE(c.complete(1));
  REQUIRE(c.b.received.size() == 1);
  const ibv_wc& got = c.b.received[0];
  CHECK(got.status == IBV_WC_SUCCESS);
  CHECK(got.opcode == IBV_WC_RECV_RDMA_WITH_IMM);
  CHECK(got.imm_data == 0x01020304);
  CHECK(got.wc_flags == IBV_WC_WITH_IMM);
  CHECK(got.byte_len == write.sg_list->length);
  CHECK(got.qp_num == c.b.qpn());
}

TEST_CASE("packets take the planes and the EVs in turn") {
  const auto planes = static_cast<path::Plane>(GENERATE(1, 2, 3, 4, 5, 6, 7, 8));
  const auto mode =
      GENERATE(path::RoutingMode::kEcmp, path::RoutingMode::kStructured, path::RoutingMode::kSrv6);
  Connection c({.mtu = IBV_MTU_256}, {.planes = planes, .routing = {.mode = mode}, .seed = seed()});
  const size_t evs = c.a.node.shared.configured_evs().back().size();
  CHECK(evs == (127U + planes) / planes * planes);
  std::set<std::pair<path::Plane, uint32_t>> seen;
  c.bed.tamper = [&](Flight& flight) {
    if (flight.from != 0) return;
    const wire::Packet packet = flight.packet();
    seen.emplace(flight.plane, packet.entropy().joined(wire::EntropyOrder::kLabelHigh));
    REQUIRE((packet.outer != nullptr) == (mode == path::RoutingMode::kSrv6));
    if (packet.outer != nullptr) {
      REQUIRE(packet.outer->destination.to_string() ==
              fmt::format("fcbb:bb00:{:x}::", 0x6002 + (flight.plane << 10)));
    }
    if (mode == path::RoutingMode::kStructured) REQUIRE(packet.entropy().source_port % 1024 == 0);
  };
  c.a.post(c.a.write_to(c.b, 0, static_cast<uint32_t>(256 * evs)));
  REQUIRE(c.complete(1));
  CHECK(seen.size() == evs);
  for (path::Plane plane = 0; plane < planes; ++plane) {
    CHECK(c.a.node.counters().planes[plane].packets_sent == evs / planes);
  }
}

TEST_CASE("a requester keeps within the PSN window and the WriteIMM limit") {
  Terms terms{.mtu = IBV_MTU_256, .memory = 2 << 20};
  Connection c(terms, {.window_bytes = 1 << 30});
  Impostor peer(c.b, c.a);
  SECTION("32 x 128 packets by default") {
    c.a.post(c.a.write_to(c.b, 0, 2 << 20));
    c.bed.run_for(100us);
    CHECK(c.a.node.packets_sent() == 4096);
    const auto last =
        std::find_if(peer.flights.begin(), peer.flights.end(),
                     [&](const Flight& flight) { return flight.psn() == peer.psn(4095); });
    CHECK(last->packet().bth->ack_requested());
    peer.send(peer.ack(9));
    CHECK(c.a.node.packets_sent() == 4106);
  }
  SECTION("32 immediates by default") {
    for (int i = 0; i < 40; ++i) {
      ibv_send_wr write = c.a.write_to(c.b, 0, 8);
      write.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
      c.a.post(write);
    }
    c.bed.run_for(100us);
    CHECK(c.a.node.packets_sent() == 32);
    peer.send(peer.ack(2));
    CHECK(c.a.node.packets_sent() == 35);
  }
}

TEST_CASE("the state machine refuses what verbs refuses, and a refusal changes nothing") {
  Testbed bed;
  End a(bed, 0, {});
  CHECK(a.move_to(IBV_QPS_RTR) == EINVAL);
  CHECK(a.qp->post_receive({}, bed.now()) == EINVAL);
  CHECK(a.move_to(IBV_QPS_INIT) == 0);
  CHECK(a.move_to(IBV_QPS_RTR) == EINVAL);  // without its attributes
  CHECK(a.move_to(IBV_QPS_RTS) == EINVAL);
  CHECK(mentions(complaint_of([&] {
                   a.connect(wire::IpAddress::from_v4({10, 0, 0, 1}), 5);
                 }),
                 "same family"));
  CHECK(a.state() == IBV_QPS_INIT);
  CHECK(a.post(a.write_to(a, 0, 8)) == EINVAL);

  mrc_qp_attr attributes{};
  attributes.timeout = 25;
  CHECK(mentions(complaint_of([&] {
                   a.qp->modify({nullptr, 0, &attributes, MRC_QP_TIMEOUT});
                 }),
                 "timeout is 25"));
  CHECK(mentions(complaint_of([&] {
                   a.qp->modify({nullptr, 0, &attributes, MRC_QP_MPR});
                 }),
                 "mpr.mpr is 0"));
  a.connect(bed.node(1).address(), 5);
  CHECK(a.move_to(IBV_QPS_SQD) == EOPNOTSUPP);
  ibv_send_wr read = a.write_to(a, 0, 8);
  read.opcode = IBV_WR_RDMA_READ;
  CHECK(a.post(read) == EOPNOTSUPP);
}

TEST_CASE("ERR flushes in order, and after RESET the QP connects again") {
  Connection c;
  c.a.post_receives(2);
  ibv_send_wr unsignalled = c.a.write_to(c.b, 0, 8);
  unsignalled.send_flags = 0;
  c.a.post(unsignalled);
  REQUIRE(c.a.move_to(IBV_QPS_ERR) == 0);
  CHECK(c.a.post(c.a.write_to(c.b, 0, 8)) == 0);
  c.a.poll();
  REQUIRE(c.a.sent.size() == 2);
  REQUIRE(c.a.received.size() == 2);
  for (const size_t i : {0, 1}) {
    CHECK(c.a.sent[i].wr_id == i);
    CHECK(c.a.sent[i].status == IBV_WC_WR_FLUSH_ERR);
    CHECK(c.a.received[i].wr_id == i);
    CHECK(c.a.received[i].status == IBV_WC_WR_FLUSH_ERR);
  }
  c.a.post(c.a.write_to(c.b, 0, 8));
  REQUIRE(c.a.move_to(IBV_QPS_RESET) == 0);
  CHECK(c.a.cq.empty());
  c.a.connect(c.b.node.address(), c.b.qpn());
  c.a.post(c.a.write_to(c.b, 0, 5000));
  REQUIRE(c.complete(3));
  CHECK(c.arrived(0, 5000));
}

TEST_CASE("QPs of one device talk without its ports") {
  Testbed bed;
  bed.tamper = [](Flight&) { FAIL("a frame left the device"); };
  End a(bed, 0, {});
  End b(bed, 0, {});
  a.connect(a.node.address(), b.qpn());
  b.connect(a.node.address(), a.qpn());
  std::fill(a.memory.begin(), a.memory.end(), 3);
  a.post(a.write_to(b, 0, 1 << 20));
  REQUIRE(bed.run_until([&] { return !a.cq.empty(); }));
  CHECK((a.memory == b.memory));
}

TEST_CASE("many QPs take turns, and may be destroyed while they wait for one") {
  Testbed bed;
  const Terms terms{.memory = 64 << 10};
  std::vector<std::unique_ptr<End>> ends;
  for (int i = 0; i < 200; ++i) {
    End& a = *ends.emplace_back(std::make_unique<End>(bed, 0, terms));
    End& b = *ends.emplace_back(std::make_unique<End>(bed, 1, terms));
    a.connect(b.node.address(), b.qpn());
    b.connect(a.node.address(), a.qpn());
    a.post(a.write_to(b, 0, 64 << 10));
  }
  for (int i = 0; i < 200; ++i) bed.node(0).engine.send_now(bed.now());
  CHECK(ends[398]->qp->protocol().packets_outstanding() ==
        ends[0]->qp->protocol().packets_outstanding());
  for (size_t i = 0; i < ends.size(); i += 2) ends[i]->qp.reset();
  bed.run_for(1ms);
  CHECK(bed.node(0).engine.deadline() == kNever);
}
