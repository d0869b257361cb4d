// The part of a stream's receiver that decides when to acknowledge, and builds these packets:
//
// - A transport ACK is RC's cumulative ACK, and completes requests.
// - A NAK is the transport ACK's negative form, and ends the QP.
// - A SACK (selective acknowledgement) shows which packets have arrived, and carries congestion
//   signals.
// - A NACK reports one packet that the responder could not accept, and usually leads to a resend.
// - An RNR NAK reports a packet of a SEND that found no receive.
//
// The stream of responses to READs and atomics has only SACKs and NACKs.
//
// The packet that causes a response is called its trigger, and the response returns on the
// trigger's plane (network port). Most acknowledgements wait for flush(), so that a burst shares
// them. Two triggers are answered at once: a probe, and a new data packet that has an ECN mark.
#pragma once

#include <optional>

#include "link/peer.hpp"
#include "transport/receiver/receive_window.hpp"

namespace mrc::transport {

class Acknowledger {
 public:
  // The last two arguments choose how SACKs slow the requester down while this engine's receive
  // ring is filling. With `flow_control`, they carry a penalty that shrinks the congestion window.
  // Unless `dynamic_mpr` is 0, they advertise a PSN window of `dynamic_mpr` times 128 packets,
  // which is halved for each quarter of the ring that is full.
  Acknowledger(EngineShared& shared, Peer& peer, ReceiveWindow& window, uint32_t qpn,
               wire::StreamId stream, uint8_t dynamic_mpr, bool flow_control)
      : shared_(shared),
        peer_(peer),
        window_(window),
        qpn_(qpn),
        stream_(stream),
        dynamic_mpr_(dynamic_mpr),
        flow_control_(flow_control),
        acknowledged_(window.cumulative()),
        ack_requested_through_(window.cumulative()) {}

  // Call this before on_new(), on_duplicate(), on_probe() and on_resumed(). A SACK reports how long
  // its trigger waited here, up to the latest time that was set.
  void set_time(Instant now) { now_ = now; }
  Instant time() const { return now_; }
  // Call this after the ReceiveWindow has recorded the packet. An acknowledgement becomes due if
  // the packet has AckReq, was overtaken by a packet with AckReq, is a resend, or brings the
  // unacknowledged bytes up to the congestion setting `ack_interval`.
  void on_new(const wire::Packet& packet, path::Plane plane);
  // Acts like on_new() for each of a run of equal `packets`, whose PSNs rise from above `before` to
  // that of `last`. The highest PSN with AckReq is `ack_requested`, unless that is `before`.
  void on_run(uint32_t packets, wire::Psn before, wire::Psn ack_requested, const wire::Packet& last,
              path::Plane plane);
  // Makes an acknowledgement due, with a repeat of the transport ACK.
  void on_duplicate(const wire::Packet& packet, path::Plane plane);
  // Repeats the transport ACK, and reports every packet in the PSN window again.
  void on_probe(const wire::Packet& packet, path::Plane plane);
  // Makes an acknowledgement due without a new packet. A write with immediate that finds no receive
  // posted holds up the PSN window, and so the transport ACK, until the program posts a receive.
  // Call this when that wait may have ended. The SACK reuses the latest trigger, so on_new() must
  // have been called at least once, as it has been for the waiting write.
  void on_resumed() { due_ = true; }
  // If an acknowledgement is due, sends SACKs. A transport ACK goes first if it is useful, or if a
  // duplicate has arrived.
  void flush();

  // Sends the NACK at once.
  void send_nack(const wire::Packet& packet, path::Plane plane, wire::NackReason reason);
  // Sends the RNR NAK at once. `timer` is the QP's `min_rnr_timer`.
  void send_rnr_nak(const wire::Packet& packet, path::Plane plane, uint8_t timer);
  // Acknowledges the packets before the failure, and reports that packet `psn` ended the QP. The
  // report is a NAK with `syndrome`. An overrun of the receive CQ has no syndrome, so the caller
  // passes none, and the report is a NACK with the fatal reason kUnexpectedEvent.
  void send_fatal(std::optional<wire::Syndrome> syndrome, wire::Psn psn);
  // Chooses the plane on which send_fatal() sends. By default that is the latest trigger's plane.
  void reply_on(path::Plane plane) { trigger_.plane = plane; }

 private:
  // What a response needs to know about the packet that caused it.
  struct Trigger {
    wire::Psn psn;
    // This is the packet's entropy value (EV), which the response echoes to name the path.
    wire::Entropy entropy;
    // This is the requester's send time in ticks of 128 ns, or 0 if the packet had no timestamp. A
    // SACK echoes this value plus the time that the trigger waited here.
    uint16_t timestamp = 0;
    // The requester flagged in the TSETH that its ticks have some other length, which only it
    // knows. The timestamp is then echoed unchanged. This project's requester never sets the flag.
    bool has_private_unit = false;
    path::Plane plane = 0;
    // The packet had the BTH's retransmission bit, which a SACK or NACK echoes.
    bool resent = false;
    // The packet carried an ECN mark.
    bool congested = false;
    // This is empty unless the packet is a probe.
    std::optional<uint16_t> probe_id;
    Instant arrived;

    void take_from(const wire::Packet& packet, path::Plane arrival, Instant now);
  };

  Trigger trigger_of(const wire::Packet& packet, path::Plane plane) const;
  bool transport_ack_is_useful() const;
  // Sends the transport ACK if needed, and as many SACKs as it takes to report all new arrivals.
  void acknowledge(const Trigger& trigger);
  void send_ack(const Trigger& trigger, wire::Syndrome syndrome, wire::Psn psn);
  void send_sack(const Trigger& trigger);
  // `udp_length` is the UDP length of a trimmed trigger, which the NACK repeats, or else 0.
  void send_neth(wire::Opcode opcode, const Trigger& trigger, wire::NackReason reason,
                 uint16_t udp_length);

  EngineShared& shared_;
  Peer& peer_;
  ReceiveWindow& window_;
  uint32_t qpn_;
  wire::StreamId stream_;
  uint8_t dynamic_mpr_;
  bool flow_control_;
  Instant now_;
  // This is the trigger of the next SACK that flush() sends. Of the packets since the last flush,
  // it is a new packet with an ECN mark, or else the highest new PSN, or else the latest duplicate.
  // A SACK tells the requester that its trigger arrived, so `due_` must never be set before some
  // packet has been stored here.
  Trigger trigger_;
  // `trigger_` is a new packet that no SACK has named yet, so a duplicate must not replace it.
  bool trigger_is_new_ = false;
  bool due_ = false;
  // The next transport ACK is sent even if it says nothing new, because the last one may be lost.
  bool repeat_ack_ = false;
  uint8_t fatal_reports_ = 0;
  // These are the PSN and the MSN of the last transport ACK.
  wire::Psn acknowledged_;
  uint32_t messages_acknowledged_ = 0;
  // This is the highest PSN that had the AckReq bit set.
  wire::Psn ack_requested_through_;
  // This counts the payload since the last SACK, with a minimum charge for each packet.
  uint32_t unacknowledged_bytes_ = 0;
  // SACKs report this total. Each packet counts with its headers, as in congestion control.
  uint64_t received_bytes_ = 0;
};

}  // namespace mrc::transport
