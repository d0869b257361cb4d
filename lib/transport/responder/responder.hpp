// The receiving half of a QP. The responder checks each write packet, places the payload in memory,
// and completes immediates in posting order.
//
// MRC packets arrive in any order, and each packet carries its own address and rkey, so a payload
// is placed on arrival. An invalid request fails the QP only after all earlier packets are done.
#pragma once

#include <optional>

#include "transport/responder/acknowledger.hpp"

namespace mrc::transport {

enum class Ordering : uint8_t {
  // Only immediates are ordered, as the MRC specification says.
  kMrc,
  // This is the ordering that programs written for RC rely on. The end of a message appears after
  // everything that was posted before it. Unless the region has relaxed ordering, no packet
  // overwrites the bytes of a later packet.
  kRc,
};

class Responder : NonMovable {
 public:
  struct Parameters {
    uint32_t qpn;
    DomainId domain;
    uint32_t path_mtu;
    wire::Psn first_psn;
    uint32_t psn_window;
    uint32_t max_immediates;
    Ordering ordering;
    bool dynamic_mpr;
    bool flow_control;
  };

  // These attributes may change while the QP is connected.
  struct Permissions {
    bool remote_write = false;
    // An immediate waits this long for a receive to be posted. Duration::max() means no limit.
    Duration wait_for_receive{};
  };

  struct Failure {
    // Without a NAK syndrome, the failure is reported in a NACK with the reason UNEXP_EVENT.
    std::optional<wire::Syndrome> nak;
    ibv_event_type event;
    const char* cause;
  };

  Responder(EngineShared& shared, Peer& peer, ReceiveQueue& receives, const Parameters& parameters);

  uint64_t bytes_received() const { return bytes_received_; }
  void permit(const Permissions& permissions) { permissions_ = permissions; }

  // Handles a write packet, or refuses a request whose opcode MRC does not have.
  void on_request(const wire::Packet& packet, path::Plane plane, Instant now);
  // Handles a write packet whose payload a congested switch cut off, by asking for it in a NACK.
  void on_trimmed(const wire::Packet& packet, path::Plane plane);
  void on_probe(const wire::Packet& packet, path::Plane plane, Instant now) {
    acknowledger_.set_time(now);
    acknowledger_.on_probe(packet, plane);
  }
  void flush_acks();

  // Returns whether an immediate is waiting for a receive. resume() tries again to deliver it.
  bool waiting_for_receive() const { return waiting_since_ != kNever; }
  void resume(Instant now);
  Instant deadline() const;

  // Returns null unless the responder has failed. After a failure, the QP must move to ERR.
  const Failure* failure() const { return failed_ ? refusal_ : nullptr; }
  // Makes the failure's NAK due again. The NAK may be lost, so each later request causes a repeat.
  void repeat_failure(path::Plane plane);

 private:
  struct Target {
    uint8_t* start = nullptr;
    bool relaxed = true;
  };

  const Failure* check(const wire::Packet& packet, Target& target) const;
  bool length_is_right(const wire::Packet& packet) const;
  size_t tail_size(const wire::Packet& packet, const uint8_t* start) const;
  bool accept(const wire::Packet& packet, const Target& target);
  void write(wire::Psn psn, const Target& target, const uint8_t* source, size_t size);
  void advance(Instant now);
  bool finish(DeferredWork& work, Instant now);
  bool deliver(const Immediate& immediate);
  void refuse(wire::Psn psn, const Failure& failure);

  EngineShared& shared_;
  Peer& peer_;
  ReceiveQueue& receives_;
  Parameters parameters_;
  Permissions permissions_;
  ReceiveWindow window_;
  Acknowledger acknowledger_;
  DeferredList deferred_;
  uint64_t bytes_received_ = 0;
  uint32_t immediates_stashed_ = 0;
  Instant waiting_since_ = kNever;
  // This is why the lowest refused PSN was refused. The QP fails once all lower PSNs are done.
  const Failure* refusal_ = nullptr;
  wire::Psn refused_psn_;
  bool failed_ = false;
  bool failure_report_due_ = false;
};

}  // namespace mrc::transport
