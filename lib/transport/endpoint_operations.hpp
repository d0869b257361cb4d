#pragma once

#include <optional>

#include "transport/context.hpp"
#include "wire/packet.hpp"

namespace mrc::transport {

// Port status updates and EV probes, which pass between nodes and belong to no QP.
class EndpointOperations {
 public:
  explicit EndpointOperations(Context& context) : context_(context) {}

  void on_request(const wire::Packet& request, path::Plane plane, Instant now);
  void on_response(const wire::Packet& response, Instant now);
  // The ports that have had a link and have none now.
  void set_lost_ports(path::PlaneSet lost);
  // Sends what is due, and returns when to be called again.
  Instant run(Instant now);

  // Sends an EV probe as long as a write of `payload` bytes, to a node in the directory. One is
  // followed at a time.
  void probe(const wire::IpAddress& address, path::Plane plane, uint32_t payload, Instant now);
  const std::optional<Duration>& probe_round_trip() const { return probe_round_trip_; }

 private:
  bool send_request(const wire::IpAddress& address, path::RemoteNode& node, path::Plane plane,
                    wire::EndpointOperation operation, size_t padding);
  bool tell_status(const wire::IpAddress& address, path::RemoteNode& node);

  Context& context_;
  uint16_t last_id_ = 0;

  path::PlaneSet lost_;
  uint64_t round_ = 0;  // in each, every node is told once
  unsigned rounds_since_change_ = 0;
  Instant next_round_ = kNever;

  uint16_t probe_id_ = 0;
  Instant probe_sent_ = kNever;
  std::optional<Duration> probe_round_trip_;
};

}  // namespace mrc::transport
