#include "transport/datagram/datagram_receiver.hpp"

#include <bit>

namespace mrc::transport {
namespace {

static_assert(sizeof(wire::Ipv6Header) == sizeof(ibv_grh));

// RoCE NICs put an IPv4 header in the second half of the GRH, but programs differ in how they
// recognise that. They all read an IPv6 header, so one is made with the two GIDs.
wire::Ipv6Header grh_of(const wire::Packet& packet) {
  if (packet.ipv6 != nullptr) return *packet.ipv6;
  wire::Ipv6Header header{};
  header.set_flow(packet.ipv4->traffic_class, 0);
  header.payload_length = packet.udp->length;
  header.next_header = wire::kProtocolUdp;
  header.hop_limit = packet.ipv4->ttl;
  header.source = packet.source();
  header.destination = packet.destination();
  return header;
}

}  // namespace

bool DatagramReceiver::place(const wire::Packet& packet) const {
  const SgeList list = receives_.list(0);
  const auto locate_part = [&](const ibv_sge& part) {
    return locate(shared_.memory, receives_.domain(), IBV_ACCESS_LOCAL_WRITE, part);
  };
  if (!each_part(list, 0, sizeof(ibv_grh) + packet.payload.size(),
                 [&](const ibv_sge& part) { return locate_part(part) != nullptr; }))
    return false;
  const auto scatter = [&](size_t offset, std::span<const uint8_t> bytes) {
    each_part(list, offset, bytes.size(), [&](const ibv_sge& part) {
      shared_.placer()(locate_part(part), bytes.data(), part.length);
      bytes = bytes.subspan(part.length);
      return true;
    });
  };
  scatter(0, std::bit_cast<std::array<uint8_t, sizeof(ibv_grh)>>(grh_of(packet)));
  scatter(sizeof(ibv_grh), packet.payload);
  return true;
}

[[gnu::noinline]] std::optional<DatagramReceiver::Failure> DatagramReceiver::on_datagram(
    const wire::Packet& packet, path::Plane plane, uint32_t q_key) {
  Counters& counters = shared_.counters;
  const auto& deth = packet.control<wire::Deth>();
  const bool has_q_key = deth.q_key.get() == q_key;
  if (!has_q_key || receives_.claim(0) != ReceiveQueue::Claim::kGranted) {
    counters.drop(has_q_key ? Drop::kNoReceive : Drop::kBadQKey);
    return std::nullopt;
  }
  const auto length = static_cast<uint32_t>(sizeof(ibv_grh) + packet.payload.size());
  // Any node may send to a UD QP, so a datagram that is too long must not end the QP.
  if (length > length_of(receives_.list(0))) {
    counters.drop(Drop::kRefusedRequest);
    receives_.fail_oldest(IBV_WC_LOC_LEN_ERR);
    return std::nullopt;
  }
  if (!place(packet)) {
    counters.drop(Drop::kRefusedRequest);
    receives_.fail_oldest(IBV_WC_LOC_PROT_ERR);
    return Failure{std::nullopt, kBadReceiveList};
  }

  bytes_received_ += packet.payload.size();
  ++counters.datagrams_received;
  ++counters.messages_received;
  counters.count_received(plane, packet.payload.size());
  const bool has_immediate = packet.immediate != nullptr;
  const ReceivedMessage message{has_immediate ? std::bit_cast<uint32_t>(*packet.immediate) : 0,
                                length, has_immediate, false, packet.bth->solicited()};
  if (receives_.deliver(message, deth.source_qp.get(), IBV_WC_GRH)) return std::nullopt;
  return Failure{IBV_EVENT_QP_FATAL, kReceiveCqOverrun};
}

}  // namespace mrc::transport
