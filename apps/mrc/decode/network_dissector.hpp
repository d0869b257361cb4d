// Walks a captured frame from its link header, through any tags and tunnels, to a UDP datagram for
// MRC's port. The walk records each header in a DecodedFrame.
//
// An IP packet that lies directly inside an IPv6 packet counts as SRv6, as it does for the device.
// Every other wrapping is a tunnel, which has no say in whether the packet is trimmed or marked.
#pragma once

#include "mrc/decode/cursor.hpp"
#include "mrc/decode/decoded_frame.hpp"
#include "mrc/decode/transport_dissector.hpp"

namespace mrc::cli {

class NetworkDissector {
 public:
  NetworkDissector(std::span<const uint8_t> bytes, const wire::Dialect& dialect,
                   DecodedFrame& frame)
      : cursor_(bytes), dialect_(dialect), frame_(frame), packet_(frame.packet) {}

  // Returns kOk if the walk has reached MRC's datagram, which datagram() then returns.
  Verdict from_link(int link_type);
  Datagram datagram() const { return {cursor_, payload_size_, fault_}; }
  // Whether the packet, or a tunnel around it, is fragmented.
  bool is_fragment() const { return is_fragment_; }

 private:
  // Each function that returns a Verdict reads the header that it is named for, and then the rest
  // of the frame. Those that start with "by" choose the next header.
  template <typename Header>
  Verdict cooked();
  Verdict ethernet();
  Verdict by_ether_type(uint16_t type);
  Verdict vlan();
  Verdict port_extender_tag(const char* name, size_t size);
  Verdict mpls();
  Verdict by_ip_version();
  Verdict ipv4();
  Verdict ipv6();
  Verdict by_protocol(uint8_t protocol);
  Verdict ip_extension(uint8_t protocol);
  Verdict srh();
  Verdict ip_in_ip(uint8_t protocol);
  Verdict udp();
  Verdict gre();
  Verdict erspan();
  Verdict vxlan(bool is_gpe);
  Verdict geneve();

  // Takes a header that lib/wire has a struct for, and records it as a layer.
  template <typename Header>
  bool take_layer(const char* name, const Header*& header);
  void add_layer(const char* name, Layer::Fields fields = {});
  // Steps over bytes that the current IP header counts as its payload.
  bool skip_payload(size_t size);
  void note_fragment(bool is_first);
  wire::Trim trim_of(wire::TrafficClass traffic_class) const;
  void leave_ip_header();
  void enter_tunnel(const char* name);
  void settle_own_ip_header();
  Verdict malformed(const char* why);

  Cursor cursor_;
  const wire::Dialect& dialect_;
  DecodedFrame& frame_;
  wire::Packet& packet_;
  // These describe the innermost IP header so far. `payload_size_` is what its length field leaves
  // for the bytes from the cursor on.
  wire::IpAddress source_{};
  wire::TrafficClass traffic_class_{};
  size_t payload_size_ = 0;
  bool has_options_ = false;
  // Whether the IPv6 header around the innermost IP header counts more bytes than were captured.
  bool outer_is_cut_ = false;
  bool is_fragment_ = false;
  Verdict fault_ = Verdict::kOk;
};

}  // namespace mrc::cli
