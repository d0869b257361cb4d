#include "packet/frame_filter.hpp"

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <netinet/in.h>

#include <array>

#include "link/sharing.hpp"
#include "wire/network_headers.hpp"
#include "wire/transport_headers.hpp"

namespace mrc::dpdk {
namespace {

constexpr uint16_t kAddConstant = BPF_ALU | BPF_ADD;

// These name the places to which the program jumps.
enum Label : uint8_t { kNext, kOuter, kRouting, kInner, kIpv6, kIpv4, kUdp, kPass, kDrop, kLabels };

// Classic BPF jumps by offsets, which this works out from labels.
class Assembler {
 public:
  void mark(Label label) { places_[label] = code_.size(); }
  void op(uint16_t code, uint32_t value = 0) { code_.push_back({code, kNext, kNext, value}); }
  void jump(uint16_t test, uint32_t value, Label if_so, Label if_not = kNext) {
    code_.push_back({static_cast<uint16_t>(BPF_JMP | test | BPF_K), if_so, if_not, value});
  }
  // Moves the index register, which holds the offset of the current header, past that header.
  void skip(uint32_t bytes) {
    op(BPF_MISC | BPF_TXA);
    op(kAddConstant, bytes);
    op(BPF_MISC | BPF_TAX);
  }

  std::vector<sock_filter> finish() {
    for (size_t at = 0; at < code_.size(); ++at) {
      for (uint8_t* target : {&code_[at].jt, &code_[at].jf}) {
        if (*target != kNext) *target = static_cast<uint8_t>(places_[*target] - at - 1);
      }
    }
    return code_;
  }

 private:
  std::vector<sock_filter> code_;
  std::array<size_t, kLabels> places_{};
};

}  // namespace

// The kernel has removed any VLAN tag.
std::vector<sock_filter> FrameFilter::program() const {
  constexpr uint32_t kBehindOuter = ETH_HLEN + sizeof(wire::Ipv6Header);
  Assembler a;
  a.op(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(SKF_AD_OFF + SKF_AD_PKTTYPE));
  a.jump(BPF_JGE, PACKET_OTHERHOST, kDrop);  // This also drops outgoing frames.
  a.op(BPF_LDX | BPF_IMM, ETH_HLEN);
  a.op(BPF_LD | BPF_H | BPF_ABS, offsetof(wire::EthernetHeader, ether_type));
  a.jump(BPF_JEQ, wire::kEtherTypeIpv4, kIpv4);
  a.jump(BPF_JEQ, wire::kEtherTypeIpv6, kOuter, kPass);

  a.mark(kOuter);
  a.op(BPF_LDX | BPF_IMM, kBehindOuter);
  a.op(BPF_LD | BPF_B | BPF_ABS, ETH_HLEN + offsetof(wire::Ipv6Header, next_header));
  a.jump(BPF_JEQ, IPPROTO_ROUTING, kRouting, kInner);
  // An SRH starts with its next header, and its length in units of 8 bytes after the first 8.
  a.mark(kRouting);
  a.op(BPF_LD | BPF_B | BPF_ABS, kBehindOuter + 1);
  a.op(BPF_ALU | BPF_LSH | BPF_K, 3);
  a.op(kAddConstant, kBehindOuter + 8);
  a.op(BPF_MISC | BPF_TAX);
  a.op(BPF_LD | BPF_B | BPF_ABS, kBehindOuter);
  a.mark(kInner);
  a.jump(BPF_JEQ, IPPROTO_TCP, kDrop);
  a.jump(BPF_JEQ, IPPROTO_UDP, kUdp);
  a.jump(BPF_JEQ, IPPROTO_IPIP, kIpv4);
  a.jump(BPF_JEQ, IPPROTO_IPV6, kIpv6, kPass);

  a.mark(kIpv6);
  a.op(BPF_LD | BPF_B | BPF_IND, offsetof(wire::Ipv6Header, next_header));
  a.jump(BPF_JEQ, IPPROTO_UDP, kNext, kPass);
  a.skip(sizeof(wire::Ipv6Header));
  a.jump(BPF_JGE, 0, kUdp, kUdp);

  a.mark(kIpv4);
  a.op(BPF_LD | BPF_B | BPF_IND, offsetof(wire::Ipv4Header, protocol));
  a.jump(BPF_JEQ, IPPROTO_TCP, kDrop);
  a.jump(BPF_JEQ, IPPROTO_UDP, kNext, kPass);
  a.skip(sizeof(wire::Ipv4Header));

  a.mark(kUdp);
  if (qp_range) {
    a.op(BPF_LD | BPF_H | BPF_IND, offsetof(wire::UdpHeader, destination_port));
    a.jump(BPF_JEQ, udp_port, kNext, kPass);
    a.op(BPF_LD | BPF_W | BPF_IND,
         sizeof(wire::UdpHeader) + offsetof(wire::Bth, destination_qp) - 1);
    a.op(BPF_ALU | BPF_AND | BPF_K, 0xFFFFFF);
    a.jump(BPF_JEQ, wire::kEndpointQpn, kPass);
    a.jump(BPF_JEQ, wire::kBareLinkQpn, kPass);
    a.op(BPF_ALU | BPF_RSH | BPF_K, transport::Sharing::kBitsInRange);
    a.jump(BPF_JEQ, *qp_range, kPass, kDrop);
  }
  a.mark(kPass);
  a.op(BPF_RET | BPF_K, UINT16_MAX);
  a.mark(kDrop);
  a.op(BPF_RET | BPF_K, 0);
  return a.finish();
}

}  // namespace mrc::dpdk
