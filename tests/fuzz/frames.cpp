// Frames on their own: to the parser, the decoder and a switch; and to a node.
#include <pcap/dlt.h>

#include <algorithm>
#include <tuple>

#include "fabric/forwarding.hpp"
#include "fuzz/targets.hpp"
#include "mrc/decode/dissect.hpp"
#include "support/connection.hpp"
#include "wire/neighbour.hpp"

namespace mrc::fuzz {
namespace {

// `mrc decode` has a parser of its own, which must not disagree with the device's.
void compare_parsers(Input input) {
  wire::Packet device;
  const wire::ParseResult result = wire::parse(input, {}, device);
  const cli::DecodedFrame frame = cli::dissect({DLT_EN10MB, input, input.size()}, {});
  if (result == wire::ParseResult::kOk) {
    const auto parts = [](const wire::Packet& p) {
      return std::tuple(p.ethernet, p.vlan, p.outer, p.srh, p.ipv4, p.ipv6, p.udp, p.bth, p.meth,
                        p.tseth, p.reth, p.immediate, p.payload.size(), p.icrc, p.trim,
                        p.congested);
    };
    expect(frame.verdict == cli::Verdict::kOk && parts(frame.packet) == parts(device),
           "the decoder sees what the device sees");
  } else if (device.bth != nullptr) {
    expect(frame.verdict != cli::Verdict::kOk, "the decoder faults what the device faults");
  }
}

void read_frame(Input input) {
  compare_parsers(input);

  static const fabric::Fabric kFabric =
      fabric::parse_fabric("[fabric]\nkind = 'three-tier'\nradix = 4");
  test::Bytes bytes(input.begin(), input.end());
  wire::Frame copy{bytes.data(), nullptr, static_cast<uint32_t>(bytes.size())};
  wire::Ipv6Header* header = fabric::ipv6_header_of(copy);
  if (header == nullptr) return;
  for (const path::Tier tier : {path::Tier::kT0, path::Tier::kT1, path::Tier::kT2}) {
    const auto egress =
        forward(kFabric, {tier, 0, 0}, *header, copy.size - sizeof(wire::EthernetHeader));
    expect(!egress || kFabric.topology.number_of(egress->cable) < kFabric.topology.cables(),
           "a switch has that port");
  }
  fabric::trim(copy, *header, 47);
}

uint16_t checksum_of(Input bytes, uint32_t sum) {
  for (size_t i = 0; i < bytes.size(); ++i) sum += bytes[i] << (i % 2 == 0 ? 8 : 0);
  while (sum > 0xFFFF) sum = (sum & 0xFFFF) + (sum >> 16);
  return static_cast<uint16_t>(~sum);
}

// Or hardly a mutation would get past them.
void mend_checksums(test::Bytes& frame) {
  const auto mend = [&](size_t from, size_t to, size_t at, uint32_t start) {
    frame[at] = frame[at + 1] = 0;
    const uint16_t sum = checksum_of(Input(frame).subspan(from, to - from), start);
    frame[at] = sum >> 8;
    frame[at + 1] = sum & 0xFF;
  };
  if (frame.size() >= 58 && frame[12] == 0x86) mend(22, frame.size(), 56, frame.size() - 54 + 58);
  if (frame.size() >= 38 && frame[12] == 0x08 && frame[13] == 0) {
    mend(14, 34, 24, 0);
    mend(34, frame.size(), 36, 0);
  }
}

void answer_neighbour(Input input) {
  wire::parse_neighbour(input);
  if (input.size() > wire::kFrameCapacity) return;
  test::Bytes frame(input.begin(), input.end());
  mend_checksums(frame);
  wire::parse_neighbour(frame);
  for (const bool ipv4 : {false, true}) {
    test::Connection c({.memory = 64, .cq_entries = 4},
                       {.planes = 1, .ipv4 = ipv4, .deferred_capacity = 4, .discovery = true});
    for (const int from : {0, 1}) c.bed.launch({from, 0, frame});
    c.bed.run_for(100us);
    expect(c.untouched(0, 64), "a stranger places nothing");
  }
}

// The input is the part of a packet from its BTH on. It goes to a UD QP, with a right iCRC.
void receive_datagram(Input input) {
  constexpr uint32_t kBuffer = 300;
  if (input.size() < sizeof(wire::Bth) || input.size() > wire::kMaxPathMtu) return;
  test::Terms terms = test::plain_terms();
  terms.type = IBV_QPT_UD;
  terms.memory = 1024;
  test::Testbed bed({.planes = 1, .deferred_capacity = 4});
  test::End stranger(bed, 0, terms);
  test::End end(bed, 1, terms);
  const ibv_qp_attr attr{.qp_state = IBV_QPS_INIT};
  end.qp->modify({&attr, IBV_QP_STATE | IBV_QP_QKEY});
  end.move_to(IBV_QPS_RTR);
  for (int i = 0; i < 2; ++i) end.post_receive({end.element(0, 20), end.element(20, kBuffer - 20)});

  test::Impostor peer(stranger, end);
  const auto& bth = *reinterpret_cast<const wire::Bth*>(input.data());
  const Input body = input.subspan(sizeof bth);
  const test::Flight flight = peer.build(body.size(), [&](wire::FrameWriter& writer) {
    writer.start(bth.opcode, bth.psn(), bth.flags);
    writer.bth().event_pad_version = bth.event_pad_version;
    writer.append_payload(body.data(), body.size());
  });
  // The second copy meets the header predictor, which must agree with the parser.
  for (int i = 0; i < 2; ++i) peer.send(flight);
  expect(end.received.empty() || end.received[0].byte_len == end.received.at(1).byte_len,
         "both copies of a datagram fare alike");
  expect(std::all_of(end.memory.begin() + kBuffer, end.memory.end(),
                     [](uint8_t byte) { return byte == 0; }) &&
             end.state() == IBV_QPS_RTR,
         "a datagram stays within its receive, and does not end the QP");
}

std::vector<std::string> datagrams() {
  return {"\xF6" + std::string(40, 0), "\xF7" + std::string(299, 0)};
}

}  // namespace

std::vector<std::string> recorded_frames() {
  std::vector<std::string> frames;
  for (const int variant : {0, 1, 2, 3}) {
    test::TestFabric fabric{.planes = 1, .ipv4 = variant % 2 == 1, .discovery = true};
    fabric.routing = {.mode = variant < 2 ? path::RoutingMode::kEcmp : path::RoutingMode::kSrv6};
    fabric.routing.srh = variant == 3;
    test::Terms terms = test::plain_terms();
    terms.mtu = IBV_MTU_256;
    terms.memory = 1024;
    test::Connection c(terms, fabric);
    c.bed.tamper = [&](test::Flight& flight) { frames.emplace_back(text_of(flight.bytes)); };
    c.b.post_receive({c.b.element(0, 1024)});
    c.a.post(c.a.write_to(c.b, 0, 600));
    c.a.post(c.a.request_to(c.b, IBV_WR_SEND_WITH_IMM, 0, 300));
    c.a.post(c.a.request_to(c.b, IBV_WR_RDMA_READ, 0, 8));
    c.a.post(c.a.atomic_on(c.b, IBV_WR_ATOMIC_CMP_AND_SWP, 0, 0, 1));
    expect(c.complete(4), "the seeds' requests complete");
  }
  return frames;
}

const FuzzTarget kFrame{"frame", read_frame, recorded_frames};
const FuzzTarget kDatagram{"datagram", receive_datagram, datagrams};
const FuzzTarget kNeighbour{"neighbour", answer_neighbour, recorded_frames};

}  // namespace mrc::fuzz
