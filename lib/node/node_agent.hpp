// The work that a device does as a network node, and not for any one QP: neighbour discovery, ping,
// MRC's endpoint operations (port status updates and probes of one path), and the loop probes with
// which `mrc map` looks for faulty links.
//
// A device has one NodeAgent, which runs on the first engine and is guarded by that engine's lock.
// The other engines pass the frames of this work to the first engine.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "node/endpoint_operations.hpp"
#include "node/loop_prober.hpp"
#include "node/neighbours.hpp"

namespace mrc::transport {

class NodeAgent {
 public:
  explicit NodeAgent(EngineShared& shared)
      : shared_(shared), neighbours_(shared), endpoint_(shared) {}

  // Handles a frame that is not MRC.
  [[gnu::noinline]] void on_other_frame(std::span<const uint8_t> frame, path::Plane plane,
                                        Instant now) {
    const auto message = wire::parse_neighbour(frame);
    if (!message || !neighbours_.on_message(*message, plane, now))
      return shared_.counters.drop(Drop::kNotMrc);
    // An answer may allow more solicitations.
    if (message->kind == wire::NeighbourMessage::Kind::kAdvertisement) due_ = kLongAgo;
  }

  // Handles a packet to the QP number that is reserved for endpoint operations. The caller must
  // have checked the iCRC, unless a switch trimmed off the payload.
  [[gnu::noinline]] void on_endpoint_packet(const wire::Packet& packet, path::Plane plane,
                                            Instant now) {
    if (packet.trim != wire::Trim::kNone) return shared_.counters.drop(Drop::kTrimmed);
    switch (packet.bth->opcode) {
      case wire::Opcode::kEndpointResponse: return endpoint_.on_response(packet, plane, now);
      case wire::Opcode::kEndpointRequest: break;
      default: return shared_.counters.drop(Drop::kStrayResponse);
    }
    if (LoopProber::is_own_probe(packet, shared_.settings.address)) {
      if (prober_) return prober_->on_return(packet, now);
      if (!shared_.settings.sharing) shared_.counters.drop(Drop::kStrayResponse);
      return;
    }
    endpoint_.on_request(packet, plane, neighbours_.gateway(plane), now);
    due_ = std::min(due_, endpoint_.next_expiry());
  }

  // Handles a port that has gone up or down, or was enabled or disabled. Call this after
  // Outbox::set_link().
  void on_link(path::Plane plane, bool up) {
    if (up) {
      ever_linked_.insert(plane);
      neighbours_.on_link_up(plane);
    } else {
      ++shared_.counters.planes[plane].links_lost;
    }
    endpoint_.set_lost_ports(ever_linked_ - shared_.outbox.linked());
    due_ = kLongAgo;
  }

  // Returns when on_timer() must next be called. The time may already have passed.
  Instant deadline() const {
    return std::min(own_deadline(), prober_ ? prober_->deadline() : kNever);
  }
  void on_timer(Instant now) {
    if (own_deadline() <= now) {
      take_new_entries();
      due_ = std::min(neighbours_.run(now), endpoint_.run(now));
    }
    if (prober_ && prober_->deadline() <= now) prober_->run(now);
  }

  // The prober exists only while loops are being probed. The caller creates and destroys the prober
  // through this reference, for which the first engine's lock is enough.
  std::optional<LoopProber>& prober() { return prober_; }

  const Neighbours& neighbours() const { return neighbours_; }
  EndpointOperations& endpoint() { return endpoint_; }

 private:
  // Returns the deadline of `neighbours_` and `endpoint_`. A new peer needs its next hops at once.
  Instant own_deadline() const { return shared_.directory.new_entries().empty() ? due_ : kLongAgo; }
  void take_new_entries() {
    LinkedQueue<Directory::Entry>& entries = shared_.directory.new_entries();
    for (size_t taken = 0; taken < EndpointOperations::kMostPeersAtOnce && !entries.empty();
         ++taken) {
      Directory::Entry& entry = entries.pop();
      neighbours_.add(entry);
      endpoint_.add(entry);
    }
  }

  std::optional<LoopProber> prober_;
  EngineShared& shared_;
  Neighbours neighbours_;
  EndpointOperations endpoint_;
  // A port counts as lost, and is reported to the peers, only if it has once been up and enabled.
  path::PlaneSet ever_linked_;
  Instant due_ = kNever;
};

}  // namespace mrc::transport
