// Decides which frames a client may send, and who gets a frame that arrives. The server reads only
// headers, and leaves the iCRC and all else to the clients. All its threads share one FrameRules.
#pragma once

#include <array>
#include <atomic>
#include <span>

#include "link/settings.hpp"
#include "ports/ring/layout.hpp"
#include "wire/packet.hpp"

namespace mrc::serve {

// This has bit n for the client with range n.
using ClientSet = ring::EndSet;

class FrameRules : NonMovable {
 public:
  struct Receivers {
    ClientSet clients = 0;
    // The server itself must answer the frame.
    bool host = false;
  };

  // `settings` must have the ports' MAC addresses and MTU.
  explicit FrameRules(transport::Settings settings) : settings_(std::move(settings)) {}

  const transport::Settings& settings() const { return settings_; }

  // The frames that the next three functions take must lie in the server's own memory.
  bool may_send(std::span<const uint8_t> frame, path::Plane plane, unsigned range);
  // Returns the client for a frame within the host, or none if the frame is refused.
  ClientSet local_receiver(std::span<const uint8_t> frame, unsigned range) const;
  Receivers receivers(std::span<const uint8_t> frame) const;

  // A client may tell peers that a port is down only if that is so.
  void set_working_ports(path::PlaneSet working) { working_ports_ = working; }

 private:
  bool is_from(const wire::Packet& packet, unsigned range) const;
  bool may_ask(const wire::Packet& packet, unsigned range);
  bool may_solicit(std::span<const uint8_t> frame, path::Plane plane) const;
  Receivers endpoint_receivers(const wire::Packet& packet) const;

  transport::Settings settings_;
  std::atomic<path::PlaneSet> working_ports_;
  // Endpoint operations have no QP number to be sorted by. A response goes to the client that last
  // used its id, and a loop probe to the client that last sent one.
  std::array<std::atomic<uint8_t>, 1 << 16> asker_of_{};
  std::atomic<uint8_t> loop_prober_ = 0;
};

}  // namespace mrc::serve
