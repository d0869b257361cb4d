#include "wire/packet.hpp"

#include <cstring>

#include "wire/icrc.hpp"

namespace mrc::wire {
namespace {

// Each function that returns a ParseResult parses the header that it is named for, and then the
// rest of the frame. Each length that moves `next_` or `end_` is read once, so that the headers lie
// within the frame even if another process changes the frame meanwhile.
class FrameParser {
 public:
  FrameParser(std::span<const uint8_t> frame, const Dialect& dialect, Packet& packet)
      : next_(frame.data()),
        end_(frame.data() + frame.size()),
        dialect_(dialect),
        packet_(packet) {}

  ParseResult ethernet() {
    if (!take(packet_.ethernet)) return ParseResult::kTruncated;
    uint16_t type = packet_.ethernet->ether_type.get();
    if (type == kEtherTypeVlan) {
      if (!take(packet_.vlan)) return ParseResult::kTruncated;
      type = packet_.vlan->ether_type.get();
    }
    if (type == kEtherTypeIpv4) return ipv4();
    if (type != kEtherTypeIpv6) return ParseResult::kNotMrc;
    if (left() < sizeof(Ipv6Header)) return ParseResult::kTruncated;
    return next_[offsetof(Ipv6Header, next_header)] == kProtocolUdp ? ipv6() : outer_ipv6();
  }

 private:
  size_t left() const { return static_cast<size_t>(end_ - next_); }

  // Points `header` at the next bytes and steps over them, or returns false if too few are left.
  template <typename Header>
  bool take(const Header*& header) {
    if (left() < sizeof(Header)) return false;
    header = reinterpret_cast<const Header*>(next_);
    next_ += sizeof(Header);
    return true;
  }

  // A switch that trims changes only the outermost header's DSCP. An ECN mark counts on either
  // header.
  void note_class(TrafficClass traffic_class, bool outermost) {
    packet_.congested |= traffic_class.ecn() == Ecn::kCongested;
    if (!outermost) return;
    if (traffic_class.dscp() == dialect_.dscp_trimmed) packet_.trim = Trim::kInFabric;
    if (traffic_class.dscp() == dialect_.dscp_trimmed_last_hop) packet_.trim = Trim::kLastHop;
  }

  // Cuts off the Ethernet padding, and returns false if the frame is too short. The length fields
  // of a trimmed packet cannot be trusted, so they are ignored.
  bool limit_to(size_t ip_payload) {
    if (packet_.trim != Trim::kNone) return true;
    if (ip_payload > left()) return false;
    end_ = next_ + ip_payload;
    return true;
  }

  ParseResult outer_ipv6() {
    take(packet_.outer);
    if (packet_.outer->version() != 6) return ParseResult::kMalformed;
    note_class(packet_.outer->traffic_class(), true);
    if (!limit_to(packet_.outer->payload_length.get())) return ParseResult::kTruncated;
    uint8_t protocol = packet_.outer->next_header;
    if (protocol == kProtocolRouting) {
      const Srh* srh = nullptr;
      if (!take(srh)) return ParseResult::kTruncated;
      const size_t segments = srh->size() - sizeof(Srh);
      if (segments > left()) return ParseResult::kTruncated;
      if (srh->routing_type != Srh::kRoutingType) return ParseResult::kNotMrc;
      if (srh->segment_count() * sizeof(IpAddress) > segments) return ParseResult::kMalformed;
      packet_.srh = srh;
      next_ += segments;
      protocol = srh->next_header;
    }
    if (protocol == kProtocolIpv6) return ipv6();
    return protocol == kProtocolIpv4 ? ipv4() : ParseResult::kNotMrc;
  }

  ParseResult ipv6() {
    packet_.covered = next_;
    if (!take(packet_.ipv6)) return ParseResult::kTruncated;
    const Ipv6Header& header = *packet_.ipv6;
    if (header.version() != 6) return ParseResult::kMalformed;
    if (header.next_header != kProtocolUdp) return ParseResult::kNotMrc;
    note_class(header.traffic_class(), packet_.outer == nullptr);
    return limit_to(header.payload_length.get()) ? udp() : ParseResult::kTruncated;
  }

  ParseResult ipv4() {
    packet_.covered = next_;
    if (!take(packet_.ipv4)) return ParseResult::kTruncated;
    const Ipv4Header& header = *packet_.ipv4;
    if (header.version_and_length >> 4 != 4) return ParseResult::kMalformed;
    if (header.version_and_length != Ipv4Header::kVersionWithoutOptions ||
        header.protocol != kProtocolUdp || header.is_fragment()) {
      return ParseResult::kNotMrc;
    }
    const size_t total = header.total_length.get();
    if (header.complement_sum() != 0 || total < sizeof header) return ParseResult::kMalformed;
    note_class(header.traffic_class, packet_.outer == nullptr);
    return limit_to(total - sizeof header) ? udp() : ParseResult::kTruncated;
  }

  ParseResult udp() {
    const size_t datagram_size = left();
    if (!take(packet_.udp)) return ParseResult::kTruncated;
    const uint16_t port = packet_.udp->destination_port.get();
    if (port != dialect_.udp_port && port != dialect_.second_udp_port) return ParseResult::kNotMrc;
    if (!take(packet_.bth)) return ParseResult::kTruncated;
    const Opcode opcode = packet_.bth->opcode;
    if (packet_.trim != Trim::kNone) {
      if (has_reth(opcode)) take_message_headers();
      return ParseResult::kOk;
    }
    if (left() < kIcrcSize) return ParseResult::kTruncated;
    end_ -= kIcrcSize;
    packet_.icrc = end_;
    if (packet_.udp->length.get() != datagram_size && !is_nack(opcode))
      return ParseResult::kMalformed;
    if (is_data(opcode)) return data(opcode);
    return left() < traits_of(opcode).control_size ? ParseResult::kTruncated : ParseResult::kOk;
  }

  bool take_message_headers() {
    return take(packet_.meth) && (!packet_.bth->timestamped() || take(packet_.tseth));
  }

  ParseResult data(Opcode opcode) {
    const Deth* deth = nullptr;
    if (!(has_reth(opcode) ? take_message_headers() && take(packet_.reth) : take(deth)) ||
        (has_immediate(opcode) && !take(packet_.immediate))) {
      return ParseResult::kTruncated;
    }
    if (left() % 4 != 0 || left() < packet_.bth->pad()) return ParseResult::kMalformed;
    packet_.payload = {next_, left() - packet_.bth->pad()};
    return ParseResult::kOk;
  }

  const uint8_t* next_;
  const uint8_t* end_;
  const Dialect& dialect_;
  Packet& packet_;
};

}  // namespace

bool Packet::icrc_ok(Prefetch next) const {
  if (icrc == nullptr) return false;
  uint32_t carried = 0;
  std::memcpy(&carried, icrc, sizeof carried);
  return carried == wire::icrc(covered, static_cast<size_t>(icrc - covered), next);
}

ParseResult parse(std::span<const uint8_t> frame, const Dialect& dialect, Packet& packet) {
  return FrameParser(frame, dialect, packet).ethernet();
}

}  // namespace mrc::wire
