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

}  // namespace

std::vector<std::string> recorded_frames() {
  std::vector<std::string> frames;
  for (const int variant : {0, 1, 2, 3}) {
    test::TestFabric fabric{.planes = 1, .ipv4 = variant % 2 == 1, .discovery = true};
    fabric.routing = {.mode = variant < 2 ? path::RoutingMode::kEcmp : path::RoutingMode::kSrv6};
    fabric.routing.srh = variant == 3;
    test::Connection c({.mtu = IBV_MTU_256, .memory = 1024}, fabric);
    c.bed.tamper = [&](test::Flight& flight) { frames.emplace_back(text_of(flight.bytes)); };
    c.a.post(c.a.write_to(c.b, 0, 600));
    expect(c.complete(1), "the seeds' write completes");
  }
  return frames;
}

const FuzzTarget kFrame{"frame", read_frame, recorded_frames};
const FuzzTarget kNeighbour{"neighbour", answer_neighbour, recorded_frames};

}  // namespace mrc::fuzz
