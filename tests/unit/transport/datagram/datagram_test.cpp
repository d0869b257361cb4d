// UD QPs: the GRH, Q_Keys, the path of a flow, and the wait for a path.
#include <cstring>
#include <set>

#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;
using transport::Drop;

namespace {

constexpr uint32_t kQKey = 0x1234;

struct Datagrams {
  explicit Datagrams(const TestFabric& fabric = {}) : bed(fabric) {
    for (End* end : {&a, &b}) {
      ibv_qp_attr attr{.qp_state = IBV_QPS_INIT, .qkey = kQKey};
      end->qp->modify({&attr, IBV_QP_STATE | IBV_QP_QKEY});
      end->move_to(IBV_QPS_RTR);
      attr.qp_state = IBV_QPS_RTS;
      end->qp->modify({&attr, IBV_QP_STATE | IBV_QP_SQ_PSN});
    }
    std::ranges::fill(a.memory, 7);
  }

  static Terms terms() {
    Terms terms = plain_terms();
    terms.type = IBV_QPT_UD;
    return terms;
  }
  void send(uint32_t length, uint32_t q_key = kQKey, transport::AddressHandle* to = nullptr) {
    ibv_send_wr request = a.request_to(b, IBV_WR_SEND_WITH_IMM, 0, length);
    request.imm_data = 99;
    request.wr.ud = {to != nullptr ? to : &to_b, b.qpn(), q_key};
    REQUIRE(a.post(request) == 0);
  }
  void run_for(Duration time) {
    bed.run_for(time);
    a.poll();
    b.poll();
  }

  Testbed bed;
  transport::AddressHandle to_b{bed.node(0).shared, {bed.node(1).address()}};
  End a{bed, 0, terms()};
  End b{bed, 1, terms()};
};

}  // namespace

TEST_CASE("a datagram lands behind a GRH that has both GIDs, with IPv4 too") {
  Datagrams d({.ipv4 = GENERATE(false, true)});
  // The second datagram is like the first, and so skips the parser.
  for (size_t i = 0; i < 2; ++i) {
    std::ranges::fill(d.b.memory, 0);
    d.b.post_receive({d.b.element(0, 30), d.b.element(30, 5000)});
    d.send(4095);
    d.run_for(20us);
    REQUIRE(d.b.received.size() == i + 1);
    const ibv_wc& completion = d.b.received[i];
    CHECK(completion.byte_len == 40 + 4095);
    CHECK(completion.wc_flags == (IBV_WC_GRH | IBV_WC_WITH_IMM));
    CHECK(completion.imm_data == 99);
    CHECK(completion.src_qp == d.a.qpn());
    const auto& grh = *reinterpret_cast<const wire::Ipv6Header*>(d.b.memory.data());
    CHECK(grh.version() == 6);
    CHECK(grh.source == d.a.node.address());
    CHECK(grh.destination == d.b.node.address());
    CHECK(std::count(&d.b.memory[40], &d.b.memory[5000], 7) == 4095);
  }
  CHECK(d.a.node.counters().datagrams_sent == 2);
  CHECK(d.b.node.counters().datagrams_received == 2);
  CHECK(d.a.node.allocations + d.b.node.allocations == 0);
}

TEST_CASE("a datagram needs the Q_Key and a receive, and a short receive does not end the QP") {
  Datagrams d;
  d.send(8);
  d.run_for(20us);
  CHECK(d.b.node.counters().dropped(Drop::kNoReceive) == 1);
  d.b.post_receive({d.b.element(0, 47)});
  d.b.post_receive({d.b.element(100, 48)});
  d.send(8, kQKey + 1);
  d.send(8);
  // The top bit asks for the sending QP's own Q_Key.
  d.send(8, 1U << 31);
  d.run_for(20us);
  CHECK(d.b.node.counters().dropped(Drop::kBadQKey) == 1);
  REQUIRE(d.b.received.size() == 2);
  CHECK(d.b.received[0].status == IBV_WC_LOC_LEN_ERR);
  CHECK(d.b.received[1].status == IBV_WC_SUCCESS);
  CHECK(std::count(d.b.memory.data(), &d.b.memory[100], 0) == 100);
}

TEST_CASE("a flow keeps one path, and takes the next plane after a pause") {
  Datagrams d({.routing = {.mode = path::RoutingMode::kEcmp}});
  std::set<path::Plane> planes;
  for (int burst = 0; burst < 4; ++burst) {
    std::set<std::pair<path::Plane, uint16_t>> paths;
    d.bed.tamper = [&](Flight& flight) {
      planes.insert(flight.plane);
      paths.emplace(flight.plane, flight.packet().udp->source_port.get());
    };
    for (int i = 0; i < 50; ++i) {
      d.send(8);
      d.run_for(100us);
    }
    CHECK(paths.size() == 1);
    d.run_for(transport::DatagramSender::kFlowPause);
  }
  CHECK(planes.size() == 4);
}

TEST_CASE("datagrams wait for the next hop, but one second at most") {
  Datagrams d({.discovery = true});
  for (int i = 0; i < 2; ++i) d.b.post_receive({d.b.element(0, 100)});
  d.send(8);
  d.run_for(1ms);
  CHECK(d.b.received.size() == 1);

  transport::AddressHandle nobody(d.a.node.shared, {*wire::IpAddress::parse("2001:db8::77")});
  for (int i = 0; i < 100; ++i) d.send(8, kQKey, &nobody);
  d.send(8);
  d.run_for(900ms);
  CHECK(d.a.sent.size() == 1);
  CHECK(nobody.is_in_use());
  d.run_for(300ms);
  CHECK(d.a.sent.size() == 102);
  CHECK(d.b.received.size() == 2);
  CHECK(d.a.node.counters().dropped(Drop::kNoNextHop) == 100);
  CHECK_FALSE(nobody.is_in_use());
}

TEST_CASE("a UD QP reaches its own device while every port is down") {
  Datagrams d;
  for (auto& port : d.a.node.ports) port->up = false;
  transport::AddressHandle own(d.a.node.shared, {d.a.node.address()});
  d.a.post_receive({d.a.element(100, 100)});
  ibv_send_wr request = d.a.request_to(d.a, IBV_WR_SEND, 0, 8);
  request.wr.ud = {&own, d.a.qpn(), kQKey};
  REQUIRE(d.a.post(request) == 0);
  d.run_for(20us);
  CHECK(d.a.received.size() == 1);
}

TEST_CASE("RC and UD QPs ignore each other's packets") {
  Datagrams d;
  End connected(d.bed, 1, plain_terms());
  connected.connect(d.a.node.address(), d.a.qpn());
  connected.post_receive({connected.element(0, 100)});
  d.a.post_receive({d.a.element(0, 100)});
  ibv_send_wr request = d.a.request_to(connected, IBV_WR_SEND, 0, 8);
  request.wr.ud = {&d.to_b, connected.qpn(), 0};
  REQUIRE(d.a.post(request) == 0);
  connected.post(connected.request_to(d.a, IBV_WR_SEND, 0, 8));
  d.run_for(1ms);
  connected.poll();
  CHECK(connected.state() == IBV_QPS_RTS);
  CHECK(connected.received.empty());
  CHECK(d.a.received.empty());
}
