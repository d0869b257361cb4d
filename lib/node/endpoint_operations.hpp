// MRC's endpoint operations: requests and responses that pass between nodes and belong to no QP.
//
// A port status update tells a peer which of this node's ports work, so that the peer avoids the
// other planes (the parallel networks, one for each port). A node repeats its update every 250 ms
// while any port is down. The peer forgets an update after 1 s, so that a lost "all ports up"
// cannot keep a plane out of use. An EV probe tests one path, which an entropy value (EV) selects.
// A path check is this implementation's extension of an EV probe: the response also describes the
// answering node's settings, so that a mismatch can be reported.
#pragma once

#include <optional>
#include <vector>

#include "link/engine_shared.hpp"
#include "wire/packet.hpp"

namespace mrc::transport {

class Peer;

class EndpointOperations {
 public:
  struct EndpointRequest {
    wire::IpAddress to;
    path::Plane plane;
    wire::EndpointOperation operation = wire::EndpointOperation::kEvProbe;
    // If `outer_headers` is set, the request has that encapsulation, and `path` is its EV.
    // Otherwise `path` is ignored, and the request takes any EV of the plane.
    std::optional<path::EvEncapsulation> outer_headers;
    wire::PathBits path;
    // By default, an EV probe has the DSCP of data, and a port status update that of control
    // packets.
    std::optional<uint8_t> dscp;
    // In a port status update, bit n says that the port on plane n works. The mask is shifted by
    // Settings::first_port_bit when it is sent.
    uint32_t port_status = 0;
    // If this is set, the request is padded to the size of a write with this many bytes of payload,
    // which must not exceed wire::kMaxPathMtu.
    std::optional<uint32_t> padded_to_payload;
    // This makes an EV probe a path check, whose response is as long as the request. The check
    // travels in the padding, so `padded_to_payload` must be set too.
    bool checks_path = false;
    // If this is set, the request takes that EV of the config file's profile for the peer. The EV
    // must exist, and lie on `plane`.
    std::optional<path::EvIndex> ev_index;
  };
  // What the response to a path check says about the responder, which is the node that answered.
  struct PeerInfo {
    // The responder has this many planes.
    uint8_t planes;
    // The request arrived on this plane of the responder.
    path::Plane plane;
    // This is the largest path MTU, in bytes, that the responder's ports allow.
    uint32_t path_mtu;
    uint16_t p_key;
    // If this is set, the responder could answer but could not send data on this plane, for lack of
    // a next hop. Either its gateway does not answer, or it has no gateway although a router
    // forwarded the response.
    bool lacks_next_hop;
  };
  struct EndpointResponse {
    // This is the index that the request was given in send_from_batch(). `plane` is the plane on
    // which the response arrived.
    size_t request_index;
    path::Plane plane;
    Duration round_trip;
    // Only the response to a path check has this.
    std::optional<PeerInfo> peer;
  };

  // The work for all peers is done this many peers at a time, so that no poll takes long.
  static constexpr size_t kMostPeersAtOnce = 64;

  explicit EndpointOperations(EngineShared& shared) : shared_(shared) {}

  // Starts to send port status updates to a new node of the directory.
  void add(Directory::Entry& entry);

  // Answers a request. A port status is recorded only if the sender is in the directory, and run()
  // must then be called at next_expiry(). `gateway` is the MAC address of
  // the plane's gateway, if the plane has a gateway that has answered.
  void on_request(const wire::Packet& request, path::Plane plane,
                  const std::optional<wire::MacAddress>& gateway, Instant now);
  void on_response(const wire::Packet& response, path::Plane plane, Instant now);
  // Sets the ports to report as down. If the set has changed, the next run() announces it to all
  // peers.
  void set_lost_ports(path::PlaneSet lost);
  // Sends the port status updates that are due, and forgets the ports that a peer reported as down
  // but has stopped reporting. Returns the time at which to call run() again.
  Instant run(Instant now);
  // Returns when the oldest report of a peer's ports expires.
  Instant next_expiry() const {
    return reports_.empty() ? kNever : reports_.front().report_expires;
  }

  // Starts a batch of this many requests (at most 32,768), whose responses are collected. The
  // previous batch is discarded. The caller must keep a Directory::Hold on every node that the
  // batch addresses.
  void begin_batch(size_t requests);
  // Sends request `index` of the batch. Returns false if the outbox has no room or the plane has no
  // next hop, and the caller may then try again. A request that is sent and lost is not resent.
  bool send_from_batch(size_t index, const EndpointRequest& request, Instant now);
  // Returns the batch's responses so far, in the order of their arrival.
  const std::vector<EndpointResponse>& responses() const { return responses_; }

 private:
  void answer_path_check(const wire::Packet& request, path::Plane plane,
                         const std::optional<wire::MacAddress>& gateway, Peer& requester);
  // Returns nothing unless `response` answers a path check.
  std::optional<PeerInfo> peer_info_in(const wire::Packet& response, path::Plane plane) const;
  // `id` travels in the PSN field, and the response repeats it.
  bool send_request(const EndpointRequest& request, path::RemoteNode& node, uint16_t id,
                    Instant now);
  bool send_port_status(const wire::IpAddress& address, path::RemoteNode& node, Instant now);

  EngineShared& shared_;
  // This numbers the port status updates.
  uint16_t last_id_ = 0;

  path::PlaneSet lost_;
  // In each round, every node in the directory is sent this node's port status once.
  LinkedQueue<Directory::Entry> to_update_;
  LinkedQueue<Directory::Entry> updated_;
  unsigned rounds_since_change_ = 0;
  Instant next_round_ = kNever;
  // These nodes have reported their ports, and the oldest report is first.
  LinkedQueue<Directory::Entry> reports_;

  struct PendingRequest {
    wire::IpAddress to{};
    // kNever means that the request has not been sent, or has already been answered.
    Instant sent_at = kNever;
  };
  // This is the id of the batch's request 0. Each batch gets new ids, so that a late response to an
  // earlier batch matches nothing.
  uint16_t first_batch_id_ = 0;
  std::vector<PendingRequest> pending_;
  std::vector<EndpointResponse> responses_;
};

}  // namespace mrc::transport
