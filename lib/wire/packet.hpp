#pragma once

#include <span>

#include "wire/network_headers.hpp"
#include "wire/transport_headers.hpp"

namespace mrc::wire {

// What a fabric must agree on before its frames can be read.
struct Dialect {
  uint16_t udp_port = kMrcUdpPort;
  uint16_t other_udp_port = kMrcUdpPort;  // for decoders, which take two
  uint8_t dscp_trimmed = 47;
  uint8_t dscp_trimmed_last_hop = 49;
};

// Which of the two fields is the upper half of a 32-bit entropy value.
enum class EntropyOrder : uint8_t { kLabelHigh, kPortHigh };

struct Entropy {
  uint16_t flow_label = 0;
  uint16_t source_port = 0;

  static Entropy split(uint32_t value, EntropyOrder order) {
    const auto high = static_cast<uint16_t>(value >> 16);
    const auto low = static_cast<uint16_t>(value);
    return order == EntropyOrder::kLabelHigh ? Entropy{high, low} : Entropy{low, high};
  }
  uint32_t joined(EntropyOrder order) const {
    return order == EntropyOrder::kLabelHigh ? uint32_t{flow_label} << 16 | source_port
                                             : uint32_t{source_port} << 16 | flow_label;
  }
};

enum class Trim : uint8_t { kNone, kInFabric, kLastHop };

// A view of a parsed frame. Headers that the frame lacks are null.
struct Packet {
  const EthernetHeader* ethernet = nullptr;
  const VlanTag* vlan = nullptr;
  const Ipv6Header* outer = nullptr;
  const Srh* srh = nullptr;
  const Ipv4Header* ipv4 = nullptr;
  const Ipv6Header* ipv6 = nullptr;
  const UdpHeader* udp = nullptr;
  const Bth* bth = nullptr;
  const Meth* meth = nullptr;
  const Tseth* tseth = nullptr;
  const Reth* reth = nullptr;
  const ImmDt* immediate = nullptr;
  std::span<const uint8_t> payload;  // of a write, without its padding
  const uint8_t* icrc = nullptr;     // null when trimmed
  Trim trim = Trim::kNone;
  bool congested = false;  // ECN CE, on either IP header

  // The header behind the BTH of a control packet; the opcode says which.
  template <typename Header>
  const Header& control() const {
    return *reinterpret_cast<const Header*>(bth + 1);
  }

  IpAddress source() const {
    return ipv6 != nullptr ? ipv6->source : IpAddress::from_v4(ipv4->source);
  }
  IpAddress destination() const {
    return ipv6 != nullptr ? ipv6->destination : IpAddress::from_v4(ipv4->destination);
  }
  Entropy entropy() const {
    return {static_cast<uint16_t>(ipv6 != nullptr ? ipv6->flow_label() : 0),
            udp->source_port.get()};
  }
  bool in_transit() const { return srh != nullptr && srh->segments_left != 0; }
  // `warm` is a guess at where the payload will go, which is fetched meanwhile.
  bool icrc_ok(const uint8_t* warm = nullptr) const;
};

enum class ParseResult : uint8_t {
  kOk,
  kNotMrc,     // another protocol's frame
  kTruncated,  // shorter than its headers say
  kMalformed,  // headers that contradict each other
};

// Fills a fresh `packet` as far as the frame makes sense. After kOk every header that the opcode
// calls for is there, except that a trimmed packet may end after its BTH. The iCRC is not checked.
ParseResult parse(std::span<const uint8_t> frame, const Dialect& dialect, Packet& packet);

}  // namespace mrc::wire
