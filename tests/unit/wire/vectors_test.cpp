// Tests against golden frames from other MRC encoders, in the file that MRC_VECTORS names. The file
// is not in the repository, so these cases are hidden: `unit_tests '[vectors]'` runs them.
#include <nlohmann/json.hpp>

#include <bit>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;
using namespace mrc::wire;

namespace {

struct Vector {
  std::string name;
  Bytes frame;
};

constexpr Dialect kDialect{.second_udp_port = kRoceUdpPort};

std::vector<Vector> vectors_expecting(const std::string& outcome) {
  std::ifstream file(environment("MRC_VECTORS").value_or(""));
  if (!file) FAIL("MRC_VECTORS must name a readable file of golden frames");
  std::vector<Vector> found;
  const auto document = nlohmann::json::parse(file);
  for (const auto& entry : document.at("vectors")) {
    if (entry.at("expect") != outcome) continue;
    Vector& vector = found.emplace_back(Vector{entry.at("name"), {}});
    const std::string hex = entry.at("hex");
    for (size_t i = 0; i < hex.size(); i += 2) {
      vector.frame.push_back(static_cast<uint8_t>(std::stoi(hex.substr(i, 2), nullptr, 16)));
    }
  }
  REQUIRE_FALSE(found.empty());
  return found;
}

Route route_of(const Packet& packet) {
  Route route;
  route.source = packet.source();
  route.destination = packet.destination();
  route.hop_limit = packet.ipv6 != nullptr ? packet.ipv6->hop_limit : packet.ipv4->ttl;
  route.udp_port = packet.udp->destination_port.get();
  route.p_key = packet.bth->p_key.get();
  route.destination_qp = packet.bth->destination_qp.get();
  if (packet.outer == nullptr) return route;
  route.encapsulation = packet.srh != nullptr ? Encapsulation::kSrv6WithSrh : Encapsulation::kSrv6;
  route.carrier = packet.outer->destination;
  if (packet.srh != nullptr) route.segment = *reinterpret_cast<const IpAddress*>(packet.srh + 1);
  return route;
}

// The headers behind the BTH are copied; `mrc decode` is tested on their fields.
Bytes encoded_again(const Packet& packet) {
  const auto* body = reinterpret_cast<const uint8_t*>(packet.bth + 1);
  const auto body_size = static_cast<size_t>(packet.icrc - body) - packet.bth->pad();
  const TrafficClass traffic_class =
      packet.ipv6 != nullptr ? packet.ipv6->traffic_class() : packet.ipv4->traffic_class;
  Bytes frame(kFrameCapacity);
  FrameWriter writer(frame.data(), {packet.ethernet->destination, packet.ethernet->source},
                     FrameTemplate(route_of(packet)), {packet.entropy()}, traffic_class, body_size);
  writer.start(packet.bth->opcode, packet.bth->psn(), packet.bth->flags, packet.bth->solicited());
  if (packet.bth->opcode == Opcode::kNack) writer.udp().length = packet.udp->length;
  writer.append_payload(body, body_size);
  frame.resize(writer.finish());

  // These fields are outside the iCRC, and each sender chooses them freely, so they are copied. Our
  // encoder sets only 16 bits of the flow label, and has one fixed choice for the outer header.
  auto* network = reinterpret_cast<Ipv6Header*>(&frame[sizeof(EthernetHeader)]);
  if (packet.outer != nullptr) {
    network->version_class_label = packet.outer->version_class_label;
    network->hop_limit = packet.outer->hop_limit;
    network->source = packet.outer->source;
  }
  if (packet.ipv6 != nullptr) {
    const auto at = reinterpret_cast<const uint8_t*>(packet.ipv6) -
                    reinterpret_cast<const uint8_t*>(packet.ethernet);
    reinterpret_cast<Ipv6Header*>(&frame[at])->set_flow(traffic_class, packet.ipv6->flow_label());
  }
  return frame;
}

// A QP that the vector's frame is addressed to.
struct Addressee {
  explicit Addressee(const Vector& vector) {
    REQUIRE(parse(vector.frame, kDialect, packet) == ParseResult::kOk);
    transport::Settings settings;
    settings.address = packet.destination();
    settings.p_key = packet.bth->p_key.get();
    settings.links.resize(1);
    shared.emplace(settings, memory, directory, pool, 1, 16);
    shared->outbox.set_link(0, true);
    qp.emplace(*shared, packet.bth->destination_qp.get(),
               transport::QueuePair::Setup{{}, {}, false, {}, &cq, &cq, [](const auto&) {}});
    ibv_qp_attr attr{};
    attr.qp_state = IBV_QPS_INIT;
    qp->modify({&attr, IBV_QP_STATE});
    attr.qp_state = IBV_QPS_RTR;
    attr.path_mtu = IBV_MTU_256;
    attr.rq_psn = packet.bth->psn().value();
    attr.ah_attr.is_global = 1;
    attr.ah_attr.grh.dgid = std::bit_cast<ibv_gid>(packet.source());
    qp->modify(
        {&attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN});
  }

  Packet last_answer() {
    qp->receive(packet, 0, {});
    qp->flush_acks();
    Packet answer;
    REQUIRE_FALSE(shared->outbox.waiting(0).empty());
    REQUIRE(parse(shared->outbox.waiting(0).back().bytes(), {}, answer) == ParseResult::kOk);
    return answer;
  }

  Packet packet;
  HeapPool pool;
  transport::MemoryTable memory{1};
  transport::Directory directory;
  transport::CompletionQueue cq{1, {}};
  std::optional<transport::EngineShared> shared;
  std::optional<transport::QueuePair> qp;
};

}  // namespace

TEST_CASE("golden frames decode, and encode to the same bytes", "[.vectors]") {
  for (const Vector& vector : vectors_expecting("accept")) {
    INFO(vector.name);
    Packet packet;
    REQUIRE(parse(vector.frame, kDialect, packet) == ParseResult::kOk);
    CHECK(packet.icrc_ok());
    CHECK(encoded_again(packet) == vector.frame);
  }
}

TEST_CASE("golden trimmed frames draw a NACK and place nothing", "[.vectors]") {
  for (const Vector& vector : vectors_expecting("trimmed")) {
    INFO(vector.name);
    Addressee addressee(vector);
    const Packet answer = addressee.last_answer();
    REQUIRE(answer.bth->opcode == Opcode::kNack);
    CHECK(answer.control<Neth>().reason == NackReason::kTrimmed);
    CHECK(answer.control<Neth>().timestamp.get() == addressee.packet.tseth->timestamp.get());
    CHECK(answer.udp->length.get() == addressee.packet.udp->length.get());
    CHECK(addressee.shared->counters.total(&transport::PlaneCounters::packets_received) == 0);
  }
}

TEST_CASE("golden frames with an unsupported opcode draw NAK Invalid Request", "[.vectors]") {
  for (const Vector& vector : vectors_expecting("unsupported_opcode")) {
    INFO(vector.name);
    Addressee addressee(vector);
    CHECK(addressee.packet.icrc_ok());
    const Packet answer = addressee.last_answer();
    REQUIRE(answer.bth->opcode == Opcode::kAck);
    CHECK(answer.control<Aeth>().syndrome == Syndrome::kInvalidRequest);
  }
}

TEST_CASE("golden frames with segments left are sound, but not for an endpoint", "[.vectors]") {
  for (const Vector& vector : vectors_expecting("in_transit")) {
    Flight flight{0, 0, vector.frame};
    Packet packet;
    REQUIRE(parse(flight.bytes, kDialect, packet) == ParseResult::kOk);
    CHECK(packet.icrc_ok());
    const_cast<UdpHeader*>(packet.udp)->destination_port.set(kMrcUdpPort);
    Testbed bed;
    bed.launch(flight);
    bed.run_for(10us);
    CHECK(bed.node(1).counters().dropped(transport::Drop::kInTransit) == 1);
  }
}
