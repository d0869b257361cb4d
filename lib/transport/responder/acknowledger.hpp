// The part of a responder that decides when to acknowledge, and builds the packets.
//
// MRC has three kinds of response. A transport ACK is RC's cumulative ACK, and completes requests.
// A SACK (selective acknowledgement) shows which packets have arrived, and carries congestion
// signals. A NACK reports one packet that the responder could not accept.
//
// Acknowledgements of data are coalesced over a burst and sent by flush(). The packet that causes a
// response is called its trigger, and the response returns on the trigger's plane (network port).
#pragma once

#include <optional>

#include "link/peer.hpp"
#include "transport/responder/receive_window.hpp"

namespace mrc::transport {

class Acknowledger {
 public:
  Acknowledger(EngineShared& shared, Peer& peer, ReceiveWindow& window, uint32_t qpn,
               uint8_t dynamic_mpr, bool flow_control)
      : shared_(shared),
        peer_(peer),
        window_(window),
        qpn_(qpn),
        dynamic_mpr_(dynamic_mpr),
        flow_control_(flow_control),
        acknowledged_(window.cumulative()),
        ack_requested_through_(window.cumulative()) {}

  // The caller must set the time before it calls the functions below.
  void set_time(Instant now) { now_ = now; }
  void on_new(const wire::Packet& packet, path::Plane plane);
  void on_duplicate(const wire::Packet& packet, path::Plane plane);
  void on_probe(const wire::Packet& packet, path::Plane plane);
  // Makes an acknowledgement due, because the window may have advanced without a new packet.
  void on_resumed() { due_ = true; }
  void flush();

  void send_nack(const wire::Packet& packet, path::Plane plane, wire::NackReason reason);
  // Reports the failure that ended the QP: as a NAK with `syndrome`, or as a NACK with the reason
  // UNEXP_EVENT if `syndrome` is empty.
  void send_fatal(std::optional<wire::Syndrome> syndrome, wire::Psn psn);
  void reply_on(path::Plane plane) { trigger_.plane = plane; }

 private:
  struct Trigger {
    wire::Psn psn;
    wire::Entropy entropy;
    uint16_t timestamp = 0;
    // The timestamp is in a unit that only the requester knows, so it must be echoed unchanged.
    bool has_private_unit = false;
    path::Plane plane = 0;
    bool resent = false;
    bool congested = false;
    std::optional<uint16_t> probe_id;
    Instant arrived;

    void take_from(const wire::Packet& packet, path::Plane arrival, Instant now);
  };

  Trigger trigger_of(const wire::Packet& packet, path::Plane plane) const;
  void acknowledge(const Trigger& trigger);
  void send_ack(const Trigger& trigger, wire::Syndrome syndrome, wire::Psn psn);
  void send_sack(const Trigger& trigger);
  void send_nack(const Trigger& trigger, wire::NackReason reason, uint16_t udp_length);

  EngineShared& shared_;
  Peer& peer_;
  ReceiveWindow& window_;
  uint32_t qpn_;
  // This is the largest MPR (maximum PSN range) that a SACK advertises, or 0 without dynamic MPR.
  uint8_t dynamic_mpr_;
  bool flow_control_;
  Instant now_;
  // The trigger is the highest new packet since the last response, or else a duplicate. A SACK
  // tells the requester that its trigger arrived, so no response may be due before a packet has set
  // this.
  Trigger trigger_;
  bool trigger_is_new_ = false;
  bool due_ = false;
  bool repeat_ack_ = false;
  wire::Psn acknowledged_;
  // This is the highest PSN that had the AckReq bit set.
  wire::Psn ack_requested_through_;
  uint32_t unacknowledged_bytes_ = 0;
  uint64_t received_bytes_ = 0;
};

}  // namespace mrc::transport
