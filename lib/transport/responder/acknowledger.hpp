#pragma once

#include <optional>

#include "link/peer.hpp"
#include "transport/responder/receive_window.hpp"

namespace mrc::transport {

// Decides when a responder answers, and writes the answers. Those to data are gathered over a
// burst and sent by flush(). Each goes back over the plane that its trigger came by.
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
        asked_through_(window.cumulative()) {}

  // Before the calls below.
  void set_time(Instant now) { now_ = now; }
  void on_new(const wire::Packet& packet, path::Plane plane);
  void on_duplicate(const wire::Packet& packet, path::Plane plane);
  void on_probe(const wire::Packet& packet, path::Plane plane);
  // The window moved although no packet came.
  void on_resumed() { due_ = true; }
  void flush();

  void send_nack(const wire::Packet& packet, path::Plane plane, wire::NackReason reason);
  // Reports the fault that ended the QP. A null syndrome stands for NACK UNEXP_EVENT.
  void send_fatal(std::optional<wire::Syndrome> syndrome, wire::Psn psn);
  void reply_on(path::Plane plane) { trigger_.plane = plane; }

 private:
  struct Trigger {
    wire::Psn psn;
    wire::Entropy entropy;
    uint16_t timestamp = 0;
    bool has_private_unit = false;  // so that the timestamp can only be echoed
    path::Plane plane = 0;
    bool resent = false;
    bool congested = false;
    std::optional<uint16_t> probe_id;
    Instant arrived;

    void take_from(const wire::Packet& packet, path::Plane arrival, Instant now);
  };

  Trigger trigger_of(const wire::Packet& packet, path::Plane plane) const;
  void answer(const Trigger& trigger);
  void send_ack(const Trigger& trigger, wire::Syndrome syndrome, wire::Psn psn);
  void send_sack(const Trigger& trigger);
  void send_nack(const Trigger& trigger, wire::NackReason reason, uint16_t udp_length);

  EngineShared& shared_;
  Peer& peer_;
  ReceiveWindow& window_;
  uint32_t qpn_;
  uint8_t dynamic_mpr_;  // the most to advertise; 0: off
  bool flow_control_;
  Instant now_;
  // The highest new packet since the last answer, else a duplicate. A SACK vouches for its trigger,
  // so no answer may be due before a packet has set this.
  Trigger trigger_;
  bool trigger_is_new_ = false;
  bool due_ = false;
  bool repeat_ack_ = false;
  wire::Psn acknowledged_;
  wire::Psn asked_through_;  // the highest PSN that asked for an answer
  uint32_t unanswered_bytes_ = 0;
  uint64_t received_bytes_ = 0;
};

}  // namespace mrc::transport
