// The software switch behind `mrc switch`. It runs the model of a whole fabric in real time, and
// carries frames between real ports through that model. To each host it acts as the T0, the
// first-tier switch, and it answers neighbour discovery for the host's next hop.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "fabric/network.hpp"
#include "ports/nic.hpp"

namespace mrc::cli {

// The base class, Edge, has the callback by which the model delivers a frame to a host.
class LiveSwitch final : fabric::Network::Edge {
 public:
  // Connects the DPDK device or kernel interface `device` to one plane of a modelled host.
  struct Attachment {
    fabric::Node host;
    std::string device;
  };

  // Opens the attachments' ports. `fabric` must outlive the switch. A frame for a host's port that
  // has no attachment is dropped.
  LiveSwitch(const fabric::Fabric& fabric, const std::vector<Attachment>& attachments);

  // The caller schedules and mends faults through the model.
  fabric::Network& network() { return network_; }
  // Moves frames between the ports and the model. Returns true while frames are in the model, in
  // which case the caller should poll again without sleeping.
  bool poll(Instant now);

 private:
  // The switch's real port that leads to one plane of one host.
  struct Plug {
    fabric::Node host;
    engine::Port* port;
    // These MAC addresses go on frames to the host. The host's own is learnt from its frames.
    wire::Link link;
    std::vector<wire::Frame> waiting;  // These frames wait for room in the port's transmit ring.
  };

  void on_arrival(fabric::Node host, const wire::Frame& frame, Instant now) override;
  // Handles a frame from a host: answers neighbour discovery, and passes other frames to the model.
  void take_from(Plug& plug, wire::Frame frame, Instant now);
  // Queues a frame for a host, or drops the frame if too many are waiting.
  void send_to(Plug& plug, const wire::Frame& frame);

  std::unique_ptr<engine::Nic> nic_;
  wire::FramePool& pool_;
  fabric::Network network_;
  // The key is a host's number and a plane.
  std::map<std::pair<uint32_t, path::Plane>, Plug> plugs_;
  Instant next_maintenance_ = kLongAgo;
};

}  // namespace mrc::cli
