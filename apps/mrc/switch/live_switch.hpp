#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "fabric/network.hpp"
#include "ports/nic.hpp"

namespace mrc::cli {

// The fabric's model in real time, between real ports. Towards each host it is the T0.
class LiveSwitch final : fabric::Network::Edge {
 public:
  struct Attachment {
    fabric::Node host;
    std::string device;
  };

  LiveSwitch(const fabric::Fabric& fabric, const std::vector<Attachment>& attachments);

  fabric::Network& network() { return network_; }
  // Returns whether there is anything to do soon.
  bool poll(Instant now);

 private:
  struct Plug {
    fabric::Node host;
    engine::Port* port;
    wire::Link link;
    std::vector<wire::Frame> waiting;  // for room in the port's ring
  };

  void on_arrival(fabric::Node host, const wire::Frame& frame, Instant now) override;
  void take_from(Plug& plug, wire::Frame frame, Instant now);
  void send_to(Plug& plug, const wire::Frame& frame);

  std::unique_ptr<engine::Nic> nic_;
  wire::FramePool& pool_;
  fabric::Network network_;
  std::map<std::pair<uint32_t, path::Plane>, Plug> plugs_;
  Instant next_maintenance_ = kLongAgo;
};

}  // namespace mrc::cli
