// The part of a responder that decides when to acknowledge, and builds the packets.
//
// MRC has three kinds of response. A transport ACK is RC's cumulative ACK, and completes requests.
// A SACK (selective acknowledgement) shows which packets have arrived, and carries congestion
// signals. A NACK reports one packet that the responder could not accept, and usually leads to a
// resend. A NAK, by contrast, is the transport ACK's negative form, and ends the QP.
//
// Acknowledgements of data are coalesced over a burst and sent by flush(), but a packet with an ECN
// mark and a probe are answered at once. The packet that causes a response is called its trigger,
// and the response returns on the trigger's plane (network port).
#pragma once

#include <optional>

#include "link/peer.hpp"
#include "transport/responder/receive_window.hpp"

namespace mrc::transport {

class Acknowledger {
 public:
  // `dynamic_mpr` is the largest MPR (the PSN window, in units of 128 packets) that a SACK
  // advertises, or 0 if the window is fixed. With `flow_control`, SACKs slow the sender down while
  // this engine's receive ring is filling.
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

  // The caller must set the time before it calls the functions below. SACKs report how long their
  // trigger waited here.
  void set_time(Instant now) { now_ = now; }
  void on_new(const wire::Packet& packet, path::Plane plane);
  void on_duplicate(const wire::Packet& packet, path::Plane plane);
  void on_probe(const wire::Packet& packet, path::Plane plane);
  // Makes an acknowledgement due. Call this when a newly posted receive may have let the PSN window
  // advance without a new packet.
  void on_resumed() { due_ = true; }
  // If an acknowledgement is due, sends SACKs, and a transport ACK if that is new or must be
  // repeated.
  void flush();

  void send_nack(const wire::Packet& packet, path::Plane plane, wire::NackReason reason);
  // Reports the failure that ended the QP: as a NAK with `syndrome`, or as a NACK with the reason
  // UNEXP_EVENT if `syndrome` is empty.
  void send_fatal(std::optional<wire::Syndrome> syndrome, wire::Psn psn);
  // Chooses the plane on which send_fatal() sends.
  void reply_on(path::Plane plane) { trigger_.plane = plane; }

 private:
  // What a response needs to know about the packet that caused it.
  struct Trigger {
    wire::Psn psn;
    wire::Entropy entropy;
    uint16_t timestamp = 0;
    // If this is set, the timestamp is in a unit that only the requester knows, so no service time
    // can be added to its echo.
    bool has_private_unit = false;
    path::Plane plane = 0;
    bool resent = false;
    // The packet carried an ECN mark.
    bool congested = false;
    std::optional<uint16_t> probe_id;
    Instant arrived;

    void take_from(const wire::Packet& packet, path::Plane arrival, Instant now);
  };

  Trigger trigger_of(const wire::Packet& packet, path::Plane plane) const;
  // Sends the transport ACK if needed, and as many SACKs as it takes to report all new arrivals.
  void acknowledge(const Trigger& trigger);
  void send_ack(const Trigger& trigger, wire::Syndrome syndrome, wire::Psn psn);
  void send_sack(const Trigger& trigger);
  // `udp_length` is the UDP length of a trimmed trigger, which the NACK repeats, or else 0.
  void send_nack(const Trigger& trigger, wire::NackReason reason, uint16_t udp_length);

  EngineShared& shared_;
  Peer& peer_;
  ReceiveWindow& window_;
  uint32_t qpn_;
  uint8_t dynamic_mpr_;
  bool flow_control_;
  Instant now_;
  // This is the trigger of the next SACK: the new packet with the highest PSN since the last flush,
  // or a packet with an ECN mark, or else a duplicate. A SACK tells the requester that its trigger
  // arrived, so `due_` must never be set before some packet has been stored here.
  Trigger trigger_;
  bool trigger_is_new_ = false;
  bool due_ = false;
  // The next transport ACK is sent even if it says nothing new, because the last one may be lost.
  bool repeat_ack_ = false;
  // This is the PSN of the last transport ACK.
  wire::Psn acknowledged_;
  // This is the highest PSN that had the AckReq bit set.
  wire::Psn ack_requested_through_;
  uint32_t unacknowledged_bytes_ = 0;
  // SACKs report this total. Each packet counts with its headers, as in congestion control.
  uint64_t received_bytes_ = 0;
};

}  // namespace mrc::transport
