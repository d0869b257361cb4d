// Writes one outgoing MRC frame into a buffer, starting from a QP's FrameTemplate.
//
// Construct the writer, call start() to fill in the BTH, append() each further header, call
// append_payload() for each piece of payload, if any, and then finish(). Every header must be final
// before the payload is appended, because the invariant CRC (iCRC) is computed while the payload is
// copied.
#pragma once

#include <array>
#include <bit>
#include <cstring>

#include "wire/crc32.hpp"
#include "wire/frame_template.hpp"
#include "wire/icrc.hpp"

namespace mrc::wire {

class FrameWriter {
 public:
  // Writes the headers from Ethernet through the BTH to `frame`, a buffer of kFrameCapacity bytes.
  // `body_size` is the total size of all that the caller will append: the headers that follow the
  // BTH, plus the payload without its padding. The length fields are set from `body_size`, and
  // nothing checks that the caller appends exactly that much or that the frame fits.
  FrameWriter(uint8_t* frame, const Link& link, const FrameTemplate& headers, const PathBits& path,
              TrafficClass traffic_class, size_t body_size)
      : frame_(frame), pad_(-body_size & 3) {
    const bool encapsulated = headers.encapsulation_ != Encapsulation::kNone;
    uint8_t* const network =
        write_link(link, headers.ipv4_ && !encapsulated ? kEtherTypeIpv4 : kEtherTypeIpv6);
    std::memcpy(network, headers.bytes_.data(), headers.bytes_.size());
    inner_ = network + headers.inner_offset_;
    udp_ = reinterpret_cast<UdpHeader*>(network + headers.udp_offset_);
    next_ = reinterpret_cast<uint8_t*>(&bth() + 1);

    const size_t datagram = sizeof(UdpHeader) + sizeof(Bth) + body_size + pad_ + kIcrcSize;
    udp_->source_port.set(path.entropy.source_port);
    udp_->length.set(static_cast<uint16_t>(datagram));
    if (headers.ipv4_) {
      patch_ipv4(traffic_class, datagram);
    } else {
      patch_ipv6(inner_, traffic_class, path, datagram);
    }
    if (encapsulated) {
      auto& outer = patch_ipv6(network, traffic_class, path,
                               headers.udp_offset_ - sizeof(Ipv6Header) + datagram);
      merge(outer.destination, path.carrier);
      if (headers.encapsulation_ == Encapsulation::kSrv6WithSrh) {
        merge(*reinterpret_cast<IpAddress*>(inner_ - sizeof(IpAddress)), path.segment);
      }
    }
  }

  EthernetHeader& ethernet() { return *reinterpret_cast<EthernetHeader*>(frame_); }
  UdpHeader& udp() { return *udp_; }
  Bth& bth() { return *reinterpret_cast<Bth*>(udp_ + 1); }

  // `flags` is a combination of Bth::kAckRequest, Bth::kRetransmission and Bth::kTimestamped.
  void start(Opcode opcode, Psn psn, uint8_t flags = 0, bool solicited = false) {
    bth().opcode = opcode;
    bth().set_event_and_pad(solicited, pad_);
    bth().flags = flags;
    bth().sequence.set(psn.value());
  }

  // Appends a zeroed header, and returns it for the caller to fill in.
  template <typename Header>
  Header& append() {
    auto* header = new (next_) Header{};
    next_ += sizeof(Header);
    return *header;
  }

  void append_payload(const uint8_t* source, size_t size) {
    if (size < kWorthFusing) {
      std::memcpy(next_, source, size);
    } else {
      update_icrc();
      sum_ = copy_with_crc32(sum_, next_, source, size);
      summed_ = next_ + size;
    }
    next_ += size;
  }

  // Pads the payload to a multiple of 4 bytes, appends the iCRC and returns the size of the frame.
  uint32_t finish() {
    std::memset(next_, 0, 4);
    next_ += pad_;
    update_icrc();
    std::memcpy(next_, &sum_, kIcrcSize);
    return static_cast<uint32_t>(next_ + kIcrcSize - frame_);
  }

 private:
  // A payload of at least this many bytes is copied and added to the iCRC in one pass.
  static constexpr size_t kWorthFusing = 256;

  // Writes the Ethernet header and any VLAN tag, and returns where the first IP header goes.
  uint8_t* write_link(const Link& link, uint16_t ether_type) {
    auto* ethernet = reinterpret_cast<EthernetHeader*>(frame_);
    ethernet->destination = link.destination;
    ethernet->source = link.source;
    ethernet->ether_type.set(link.vlan == 0 ? ether_type : kEtherTypeVlan);
    if (link.vlan == 0) return frame_ + sizeof(EthernetHeader);
    auto* tag = reinterpret_cast<VlanTag*>(ethernet + 1);
    tag->control.set(link.vlan);
    tag->ether_type.set(ether_type);
    return reinterpret_cast<uint8_t*>(tag + 1);
  }

  void patch_ipv4(TrafficClass traffic_class, size_t payload) {
    auto& header = *reinterpret_cast<Ipv4Header*>(inner_);
    header.traffic_class = traffic_class;
    header.total_length.set(static_cast<uint16_t>(sizeof header + payload));
    header.checksum.set(header.complement_sum());
  }

  static Ipv6Header& patch_ipv6(uint8_t* at, TrafficClass traffic_class, const PathBits& path,
                                size_t payload) {
    auto& header = *reinterpret_cast<Ipv6Header*>(at);
    header.set_flow(traffic_class, path.entropy.flow_label);
    header.payload_length.set(static_cast<uint16_t>(payload));
    return header;
  }

  // ORs `bits` into `address`.
  static void merge(IpAddress& address, const IpAddress& bits) {
    using Halves = std::array<uint64_t, 2>;
    const auto ours = std::bit_cast<Halves>(address);
    const auto theirs = std::bit_cast<Halves>(bits);
    address = std::bit_cast<IpAddress>(Halves{ours[0] | theirs[0], ours[1] | theirs[1]});
  }

  // Extends `sum_` over all the bytes that have been written so far.
  void update_icrc() {
    if (summed_ == nullptr) {
      sum_ = icrc(inner_, static_cast<size_t>(next_ - inner_));
    } else if (summed_ != next_) {
      sum_ = crc32(sum_, summed_, static_cast<size_t>(next_ - summed_));
    }
    summed_ = next_;
  }

  uint8_t* frame_;
  // This many bytes pad the payload to a multiple of 4.
  size_t pad_;
  // The iCRC starts at this IP header, which is the inner header under SRv6.
  uint8_t* inner_ = nullptr;
  UdpHeader* udp_ = nullptr;
  // The next header or the payload is appended here.
  uint8_t* next_ = nullptr;
  // `sum_` is the iCRC of the bytes from `inner_` up to `summed_`, which is null until the first
  // update_icrc().
  uint8_t* summed_ = nullptr;
  uint32_t sum_ = 0;
};

}  // namespace mrc::wire
