#pragma once

#include <optional>
#include <vector>

#include "link/engine_shared.hpp"
#include "wire/packet.hpp"

namespace mrc::transport {

class Peer;

// Port status updates and EV probes, which pass between nodes and belong to no QP.
class EndpointOperations {
 public:
  struct EndpointRequest {
    wire::IpAddress to;
    path::Plane plane;
    wire::EndpointOperation operation = wire::EndpointOperation::kEvProbe;
    std::optional<path::OuterHeaders>
        outer_headers;  // with `path`; else any EV of the plane will do
    wire::PathBits path;
    std::optional<uint8_t> dscp;
    uint32_t port_status = 0;
    std::optional<uint32_t> as_long_as_write;  // of this payload
    bool checks_path = false;                  // The probe asks for a response of its own length.
  };
  // What the response to a path check tells of the responder.
  struct PeerFacts {
    uint8_t planes;
    path::Plane plane;  // The request arrived on this one.
    uint32_t path_mtu;
    uint16_t p_key;
    // A router forwarded the response, or the responder has a gateway, yet it cannot find a next
    // hop for data of its own.
    bool lacks_next_hop;
  };
  struct EndpointResponse {
    size_t question;
    path::Plane plane;
    Duration round_trip;
    std::optional<PeerFacts> peer;
  };

  explicit EndpointOperations(EngineShared& shared) : shared_(shared) {}

  // `gateway` is the MAC of that plane's gateway, if it has one that has answered.
  void on_request(const wire::Packet& request, path::Plane plane,
                  const std::optional<wire::MacAddress>& gateway, Instant now);
  void on_response(const wire::Packet& response, path::Plane plane, Instant now);
  // The ports that have had a link and have none now.
  void set_lost_ports(path::PlaneSet lost);
  // Sends what is due, and returns when to be called again.
  Instant run(Instant now);

  // One inquiry is followed at a time. Its nodes must be in the directory.
  void begin_inquiry(size_t questions);
  // False while there is no room or no next hop.
  bool ask(size_t index, const EndpointRequest& question, Instant now);
  // In the order that they came.
  const std::vector<EndpointResponse>& answers() const { return answers_; }

 private:
  void answer_path_check(const wire::Packet& request, path::Plane plane,
                         const std::optional<wire::MacAddress>& gateway, Peer& asker);
  std::optional<PeerFacts> facts_in(const wire::Packet& response, path::Plane plane) const;
  bool send_request(const EndpointRequest& question, path::RemoteNode& node, uint16_t id,
                    Instant now);
  bool tell_status(const wire::IpAddress& address, path::RemoteNode& node, Instant now);

  EngineShared& shared_;
  uint16_t last_id_ = 0;

  path::PlaneSet lost_;
  uint64_t round_ = 0;  // in each, every node is told once
  unsigned rounds_since_change_ = 0;
  Instant next_round_ = kNever;

  struct Asked {
    wire::IpAddress of{};
    Instant at = kNever;  // kNever: no answer is expected
  };
  uint16_t first_inquiry_id_ = 0;
  std::vector<Asked> asked_;
  std::vector<EndpointResponse> answers_;
};

}  // namespace mrc::transport
