#pragma once

#include <optional>

#include "transport/responder/acknowledger.hpp"

namespace mrc::transport {

enum class Ordering : uint8_t {
  // As the specification has it: only immediates are ordered.
  kMrc,
  // What programs written for RC rely on. The end of a message appears after everything posted
  // before it, and no byte overwrites a later one, unless the region has relaxed ordering.
  kRc,
};

// The receiving half of a QP: checks requests, places them and completes immediates in order.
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

  // What may change while the QP is connected.
  struct Permissions {
    bool remote_write = false;
    Duration wait_for_receive{};  // max: for ever
  };

  struct Failure {
    std::optional<wire::Syndrome> nak;  // else NACK UNEXP_EVENT
    ibv_event_type event;
    const char* cause;
  };

  Responder(EngineShared& shared, Peer& peer, ReceiveQueue& receives, const Parameters& parameters);

  uint64_t bytes_received() const { return bytes_received_; }
  void permit(const Permissions& permissions) { permissions_ = permissions; }

  // A write, or a request with an opcode that MRC does not have.
  void on_request(const wire::Packet& packet, path::Plane plane, Instant now);
  void on_trimmed(const wire::Packet& packet, path::Plane plane);
  void on_probe(const wire::Packet& packet, path::Plane plane, Instant now) {
    acknowledger_.set_time(now);
    acknowledger_.on_probe(packet, plane);
  }
  void flush_answers();

  // Whether an immediate is waiting for a receive; resume() tries it again.
  bool waiting_for_receive() const { return waiting_since_ != kNever; }
  void resume(Instant now);
  Instant deadline() const;

  // Once set, the QP must go to ERROR.
  const Failure* failure() const { return failed_ ? refusal_ : nullptr; }
  // The report of a failure may be lost, so each later request draws it again.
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
  // The lowest request that was refused. The QP fails when all before it are done.
  const Failure* refusal_ = nullptr;
  wire::Psn refused_psn_;
  bool failed_ = false;
  bool failure_report_due_ = false;
};

}  // namespace mrc::transport
