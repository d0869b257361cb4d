// The receiving half of a UD QP. Each datagram takes one receive, whose first 40 bytes get the
// global route header (GRH) that tells the program where the datagram came from.
#pragma once

#include "link/engine_shared.hpp"
#include "queues/receive_queue.hpp"
#include "wire/packet.hpp"

namespace mrc::transport {

class DatagramReceiver : NonMovable {
 public:
  // Why the QP must move to ERR.
  struct Failure {
    // This is empty if a receive's completion reports the failure.
    std::optional<ibv_event_type> event;
    const char* cause;
  };

  DatagramReceiver(EngineShared& shared, ReceiveQueue& receives)
      : shared_(shared), receives_(receives) {}

  // Takes an untrimmed datagram whose iCRC and P_Key are right. `q_key` is the QP's.
  std::optional<Failure> on_datagram(const wire::Packet& packet, path::Plane plane, uint32_t q_key);
  uint64_t bytes_received() const { return bytes_received_; }

 private:
  // Returns false, and places nothing, unless the oldest receive may be written.
  bool place(const wire::Packet& packet) const;

  EngineShared& shared_;
  ReceiveQueue& receives_;
  uint64_t bytes_received_ = 0;
};

}  // namespace mrc::transport
