// A forwarder of `mrc serve` with one port, whose sent frames are recorded.
#pragma once

#include "support/played_client.hpp"
#include "support/testbed.hpp"

namespace mrc::test {

struct ServedHost : NonMovable {
  ServedHost() {
    port.on_transmit = [this](Bytes frame, Instant /*now*/) { sent.push_back(std::move(frame)); };
    rules.set_working_ports(path::PlaneSet::first(1));
    // The host announces itself.
    run();
    sent.clear();
  }

  void run() {
    while (forwarder.poll(now)) continue;
  }
  // These two return the routes of a packet that leaves for `qpn`, and of one that arrives for it.
  wire::Route outward(uint32_t qpn) const {
    return {.source = rules.settings().address, .destination = peer, .destination_qp = qpn};
  }
  wire::Route inward(uint32_t qpn) const {
    return {.source = peer, .destination = rules.settings().address, .destination_qp = qpn};
  }
  const wire::Link& link() const { return rules.settings().links[0]; }
  Bytes write(const wire::Route& route, size_t payload = 64) const {
    return packet_of(link(), route, wire::Opcode::kWriteOnly, wire::WriteHeaders{},
                     sizeof(wire::WriteHeaders) + payload);
  }
  void arrive(Bytes frame) {
    port.inbox.emplace(now, std::move(frame));
    run();
  }

  Instant now{1s};
  wire::IpAddress peer{{0xFD, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2}};
  std::vector<Bytes> sent;
  HeapPool pool;
  TestPort port{pool};
  serve::FrameRules rules{served_settings(1)};
  serve::Clients clients;
  serve::Forwarder forwarder{rules, clients, pool, {&port}, 1};
};

// Returns a QP number in this range.
constexpr uint32_t qp_in(unsigned range) { return range << transport::Sharing::kBitsInRange | 99; }

}  // namespace mrc::test
