// A shortcut past the parser, for a frame whose headers have the same shape as an earlier frame's.
//
// On one plane, nearly all frames share their VLAN, encapsulation, IP version, destination address
// and UDP port, whichever peer and QP they belong to. The predictor learns these from a frame that
// the parser and the device have accepted, and checks later frames with one masked comparison. It
// takes only the common packets: untrimmed data, ACKs and SACKs. Whatever it accepts, the parser
// would accept too, with the same result.
//
// The packet's headers are copies, so they stay as they were checked even if the frame lies in
// memory that another process writes.
#pragma once

#include <array>

#include "base/non_movable.hpp"
#include "wire/frame.hpp"
#include "wire/packet.hpp"

namespace mrc::wire {

// The fields in which the writes of a run differ. Each was read from the frame once.
struct WriteFields {
  Opcode opcode;
  bool ack_requested;
  Psn psn;
  uint64_t address;
  uint32_t message_length;
  const uint8_t* payload;
};

class HeaderPredictor : NonMovable {
 public:
  // `packet` must be the result of parsing a frame with `dialect`.
  void learn(const Packet& packet, const Dialect& dialect);

  // Returns the frame's packet, which is valid until the next call. Returns null if the frame needs
  // the parser. The iCRC is not checked: call Packet::icrc_ok() for that.
  const Packet* match(const Frame& frame);

  // Returns where the frame's BTH is if the frame has the learnt shape, which is not checked.
  const Bth& likely_bth(const Frame& frame) const {
    return *reinterpret_cast<const Bth*>(frame.data + bth_offset_);
  }

  // Returns the result of the last match(), which must not have been null.
  const Packet& packet() const { return packet_; }

  // Makes `frame` the model for a run (see engine/receive_run.hpp). It must be the last
  // frame that was matched, and have a RETH but no immediate.
  void begin_run(const Frame& frame);
  // Returns whether the frame has the model's size, and differs from it only in its path, opcode,
  // AckReq bit, PSN, METH, TSETH, address, message length and payload.
  bool continues_run(const Frame& frame) const;
  // These three functions take a frame that continues the run. reread() returns the frame's headers
  // in the model's packet.
  WriteFields fields_of(const Frame& frame) const;
  bool icrc_ok(const Frame& frame, Prefetch next) const;
  const Packet& reread(const Frame& frame);

 private:
  using Lane = uint64_t __attribute__((vector_size(16)));
  // The comparison starts at the EtherType, and reaches the UDP port behind a VLAN tag and an SRH
  // with one segment.
  static constexpr size_t kCompareFrom = offsetof(EthernetHeader, ether_type);
  static constexpr size_t kLanes = 8;
  // The comparison for a run reaches the rkey, which takes two more lanes behind an SRH.
  static constexpr size_t kRunLanes = kLanes + 2;
  // The copy starts at the inner IP header, and is long enough for a SACK.
  static constexpr size_t kCopied =
      sizeof(Ipv6Header) + sizeof(UdpHeader) + sizeof(Bth) + sizeof(Sack);

  void learn_run_mask(const Packet& packet);
  // Returns the bits under `mask` in which the frame differs, in the lanes from First up to End.
  template <size_t First, size_t End>
  static Lane differences(const uint8_t* frame, const Lane* mask, const Lane* expected);
  bool has_learnt_shape(const uint8_t* frame) const;
  // Sets the fields of `packet_` that follow the BTH. `size` is the bytes from there to the iCRC.
  bool match_body(size_t size);

  std::array<Lane, kLanes> expected_{};
  std::array<Lane, kLanes> mask_{};
  std::array<Lane, kRunLanes> run_model_{};
  std::array<Lane, kRunLanes> run_mask_{};
  uint32_t run_frame_size_ = 0;
  bool run_needs_all_lanes_ = false;
  alignas(16) std::array<uint8_t, kCopied> copy_{};
  Packet packet_;
  // A shorter frame lacks room for a BTH and an iCRC. No frame is this long before learn().
  uint32_t least_size_ = UINT32_MAX;
  // These are offsets in the frame. The first two are equal if there is no encapsulation.
  uint8_t outer_offset_ = 0;
  uint8_t inner_offset_ = 0;
  uint8_t bth_offset_ = 0;
  uint8_t dscp_trimmed_ = 0;
  uint8_t dscp_trimmed_last_hop_ = 0;
};

}  // namespace mrc::wire
