// The headers that `mrc decode` found in a captured frame. Each header that was captured in full is
// present, even if the frame is cut or invalid further on. Nothing is copied, so a DecodedFrame is
// valid only as long as the frame's bytes.
#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "wire/packet.hpp"

namespace mrc::cli {

enum class Verdict : uint8_t {
  kOk,
  kNotMrc,           // The frame belongs to another protocol.
  kTruncated,        // The capture holds fewer bytes than the frame's headers say.
  kMalformed,        // The frame's headers contradict each other.
  kFragment,         // The frame holds one fragment of an IP packet.
  kUnknownLinkType,  // The frame was captured on a kind of interface that we cannot decode.
};

// A header in front of the BTH.
struct Layer {
  // The main fields of a header for which lib/wire has no struct, as names and values.
  using Fields = std::vector<std::pair<const char*, uint32_t>>;

  // This is the header's name in the JSON.
  const char* name;
  std::variant<Fields, const wire::EthernetHeader*, const wire::VlanTag*, const wire::Ipv4Header*,
               const wire::Ipv6Header*, const wire::Srh*, const wire::UdpHeader*>
      header;
};

struct Tunnel {
  const char* name;
  // This is the address of the tunnel's sender. For a mirror, the sender is the switch.
  wire::IpAddress source;
};

struct DecodedFrame {
  Verdict verdict = Verdict::kOk;
  // This says why the iCRC could not be checked. It is empty if the iCRC can be checked, and for a
  // frame that has none: a trimmed packet, or another protocol's.
  std::string why_unchecked;

  // These are all the headers in front of the BTH, and the tunnels among them, outermost first.
  std::vector<Layer> layers;
  std::vector<Tunnel> tunnels;

  // This is the packet inside all the tunnels. Of several VLAN tags it has the last. Its payload
  // and iCRC are set only if the verdict is kOk.
  wire::Packet packet;
  // This is a data packet's payload size by the length fields, however much of it was captured.
  size_t payload_size = 0;
  // These are the headers of datagrams and control packets. Packet::control() cannot tell whether
  // one is there.
  const wire::Deth* deth = nullptr;
  const wire::Aeth* aeth = nullptr;
  const wire::Seth* seth = nullptr;
  const wire::CcState* cc_state = nullptr;
  const wire::Neth* neth = nullptr;
  const wire::Peth* peth = nullptr;
  const wire::Erth* erth = nullptr;
  const wire::Eeth* eeth = nullptr;

  // Returns the payload of a whole atomic, or null.
  const wire::AtomicOperands* operands() const {
    const bool has_them = packet.payload.size() == sizeof(wire::AtomicOperands) &&
                          is_atomic(operation_of(packet.bth->opcode));
    return has_them ? reinterpret_cast<const wire::AtomicOperands*>(packet.payload.data())
                    : nullptr;
  }
  bool can_check_icrc() const { return packet.icrc != nullptr && why_unchecked.empty(); }
};

}  // namespace mrc::cli
