// The JSON form of a frame: one object for each header, with every field of that header.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>

#include "base/checked_json.hpp"
#include "mrc/decode/describe.hpp"

namespace mrc::cli {
namespace {

using namespace wire;
using Document = OrderedJson;

int bit(bool set) { return set ? 1 : 0; }
// A 64-bit field is printed as a string, because many JSON readers hold numbers as doubles.
std::string hex64(uint64_t value) { return fmt::format("{:#018x}", value); }
std::string hex(std::span<const uint8_t> bytes) {
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

Document fields(const EthernetHeader& h) {
  return {{"dst", h.destination.to_string()},
          {"src", h.source.to_string()},
          {"ethertype", h.ether_type.get()}};
}

Document fields(const VlanTag& h) {
  return {{"pcp", h.control.get() >> 13}, {"id", h.id()}, {"ethertype", h.ether_type.get()}};
}

Document fields(const Ipv4Header& h) {
  return {{"dscp", h.traffic_class.dscp()},
          {"ecn", h.traffic_class.ecn()},
          {"total_length", h.total_length.get()},
          {"id", h.id.get()},
          {"df", bit((h.fragment.get() & Ipv4Header::kDontFragment) != 0)},
          {"ttl", h.ttl},
          {"protocol", h.protocol},
          {"checksum", h.checksum.get()},
          {"src", IpAddress::from_v4(h.source).to_string()},
          {"dst", IpAddress::from_v4(h.destination).to_string()}};
}

Document fields(const Ipv6Header& h) {
  return {{"dscp", h.traffic_class().dscp()}, {"ecn", h.traffic_class().ecn()},
          {"flow_label", h.flow_label()},     {"payload_length", h.payload_length.get()},
          {"next_header", h.next_header},     {"hop_limit", h.hop_limit},
          {"src", h.source.to_string()},      {"dst", h.destination.to_string()}};
}

Document fields(const Srh& h) {
  const std::span segments(reinterpret_cast<const IpAddress*>(&h + 1), h.segment_count());
  Document list = Document::array();
  for (const IpAddress& segment : segments) list.push_back(segment.to_string());
  const std::span whole(reinterpret_cast<const uint8_t*>(&h), h.size());
  return {{"next_header", h.next_header},
          {"hdr_ext_len", h.extension_length},
          {"routing_type", h.routing_type},
          {"segments_left", h.segments_left},
          {"last_entry", h.last_entry},
          {"segments", list},
          {"tlv_hex", hex(whole.subspan(sizeof h + segments.size_bytes()))}};
}

Document fields(const UdpHeader& h) {
  return {{"sport", h.source_port.get()},
          {"dport", h.destination_port.get()},
          {"length", h.length.get()},
          {"checksum", h.checksum.get()}};
}

Document fields(const Bth& h) {
  return {{"opcode", h.opcode},          {"se", bit(h.solicited())},
          {"m", bit(h.migrated())},      {"pad", h.pad()},
          {"tver", h.version()},         {"p_key", h.p_key.get()},
          {"var_res", h.variant},        {"dqp", h.destination_qp.get()},
          {"a", bit(h.ack_requested())}, {"rtx", bit(h.retransmitted())},
          {"ts", bit(h.timestamped())},  {"psn", h.psn().value()}};
}

Document fields(const Meth& h) { return {{"rqmsn", h.receive_msn.get()}, {"msn", h.msn.get()}}; }

Document fields(const Tseth& h) {
  return {{"tx_timestamp", h.timestamp.get()},
          {"tsr", bit(h.private_resolution())},
          {"ftype", h.type()}};
}

Document fields(const Reth& h) {
  return {
      {"va", hex64(h.address.get())}, {"r_key", h.key.get()}, {"dmalen", h.message_length.get()}};
}

Document fields(const ImmDt& h) { return {{"value", h.value.get()}}; }

Document fields(const AtomicOperands& h) {
  return {{"swap_add", hex64(h.swap_or_add.get())}, {"compare", hex64(h.compare.get())}};
}

Document fields(const Deth& h) { return {{"q_key", h.q_key.get()}, {"sqp", h.source_qp.get()}}; }

Document fields(const Aeth& h) { return {{"syndrome", h.syndrome}, {"msn", h.msn.get()}}; }

Document fields(const Seth& h) {
  Document object{{"m", h.mark()},
                  {"pr", bit(h.answers_probe())},
                  {"ack_psn_offset", h.trigger_offset()},
                  {"entropy", h.entropy.get()},
                  {"spdcid", h.requester_qp.get()},
                  {"dpdcid", h.responder_qp.get()},
                  {"cack_psn", h.cack_psn().value()},
                  {"cc_type", h.cc_type_and_flags >> 4},
                  {"cc_fl", h.cc_type_and_flags & 0xF},
                  {"mpr", h.mpr},
                  {"sack_offset", h.sack_offset()},
                  {"sack_bitmap", hex64(h.bitmap.get())}};
  if (h.answers_probe()) object["probe_id"] = h.trigger.get();
  return object;
}

Document fields(const CcState& h) {
  return {{"tx_timestamp", h.timestamp.get()},
          {"ooo_count", h.out_of_order_count()},
          {"restore_cwnd", bit(h.restore_window())},
          {"rcv_cwnd_pen", h.window_penalty()},
          {"rcvd_bytes", h.received_units.get()}};
}

Document fields(const Neth& h) {
  return {{"nack_reason", h.reason},
          {"vendor_info", h.vendor_info},
          {"entropy", h.entropy.get()},
          {"spdcid", h.requester_qp.get()},
          {"dpdcid", h.responder_qp.get()},
          {"nack_psn", h.psn().value()},
          {"cc_type", h.cc_type_and_flags >> 4},
          {"cc_fl", h.cc_type_and_flags & 0xF},
          {"tx_timestamp", h.timestamp.get()}};
}

Document fields(const Peth& h) {
  Document object{{"vendor_info", h.vendor_info},
                  {"probe_id", h.probe_id.get()},
                  {"spdcid", h.requester_qp.get()},
                  {"dpdcid", h.responder_qp.get()}};
  object.update(fields(h.time));
  return object;
}

Document fields(const Erth& h) {
  Document object{{"op", h.operation()},
                  {"vendor_info", h.vendor_info},
                  {"port_status_mask", h.port_status.get()}};
  object.update(fields(h.time));
  return object;
}

Document fields(const Eeth& h) {
  return {{"op", h.operation()}, {"tx_timestamp", h.timestamp.get()}};
}

Document fields(const Layer::Fields& named) {
  Document object = Document::object();
  for (const auto& [name, value] : named) object[name] = value;
  return object;
}

// Lists the headers in front of the BTH that have no key of their own in the frame's object.
Document other_layers(const DecodedFrame& frame) {
  const Packet& packet = frame.packet;
  const std::array<const void*, 7> keyed{packet.ethernet, packet.vlan, packet.outer, packet.srh,
                                         packet.ipv4,     packet.ipv6, packet.udp};
  Document list = Document::array();
  for (const Layer& layer : frame.layers) {
    const auto add = [&](const auto& header) {
      Document object{{"header", layer.name}};
      object.update(fields(header));
      list.push_back(std::move(object));
    };
    std::visit(
        [&]<typename Header>(const Header& header) {
          if constexpr (!std::is_pointer_v<Header>) {
            add(header);
          } else if (std::ranges::count(keyed, header) == 0) {
            add(*header);
          }
        },
        layer.header);
  }
  return list;
}

}  // namespace

std::string describe_as_json(const DecodedFrame& frame) {
  const Packet& packet = frame.packet;
  Document object = Document::object();
  const auto add = [&](const char* key, const auto* header) {
    if (header != nullptr) object[key] = fields(*header);
  };
  if (Document list = other_layers(frame); !list.empty()) object["encapsulation"] = std::move(list);
  add("eth", packet.ethernet);
  add("vlan", packet.vlan);
  add("outer_ipv6", packet.outer);
  add("srh", packet.srh);
  add("ipv4", packet.ipv4);
  add("ipv6", packet.ipv6);
  add("udp", packet.udp);
  add("bth", packet.bth);
  add("meth", packet.meth);
  add("tseth", packet.tseth);
  add("reth", packet.reth);
  add("deth", frame.deth);
  add("immdt", packet.immediate);
  add("operands", frame.operands());
  add("aeth", frame.aeth);
  add("seth", frame.seth);
  add("cc_state", frame.cc_state);
  add("neth", frame.neth);
  add("peth", frame.peth);
  add("erth", frame.erth);
  add("eeth", frame.eeth);
  if (packet.icrc != nullptr) {
    if (is_data(packet.bth->opcode)) object["payload_hex"] = hex(packet.payload);
    object["icrc_hex"] = hex({packet.icrc, kIcrcSize});
  }
  if (frame.verdict != Verdict::kOk) object["error"] = to_string(frame.verdict);
  object["icrc_ok"] = frame.can_check_icrc() ? Document(packet.icrc_ok()) : Document(nullptr);
  if (!frame.why_unchecked.empty()) object["icrc_unchecked"] = frame.why_unchecked;
  return object.dump();
}

}  // namespace mrc::cli
