// Plays a client of `mrc serve` within this process, with full access to its own rings.
#pragma once

#include <cstring>
#include <memory>
#include <vector>

#include "serve/forwarder.hpp"
#include "wire/frame_writer.hpp"

namespace mrc::test {

// Returns the settings of a served host, whose ports have the MAC addresses 02:00:00:00:00:0N.
inline transport::Settings served_settings(path::Plane planes) {
  transport::Settings settings;
  settings.address = wire::IpAddress::parse("fd00::1").value_or(wire::IpAddress{});
  settings.port_mtu = 4300;
  for (uint8_t plane = 0; plane < planes; ++plane)
    settings.links.push_back({.source = {{2, 0, 0, 0, 0, plane}}});
  return settings;
}

// Returns an MRC packet whose body is `body`, or `body` followed by zeros up to `size`.
template <typename Body>
std::vector<uint8_t> packet_of(const wire::Link& link, const wire::Route& route,
                               wire::Opcode opcode, const Body& body, size_t size = sizeof(Body),
                               uint32_t psn = 0) {
  std::vector<uint8_t> frame(wire::kFrameCapacity);
  const std::vector<uint8_t> zeros(size - sizeof body + 1);
  const wire::FrameTemplate headers(route);
  wire::FrameWriter writer(frame.data(), link, headers, {}, {}, size);
  writer.start(opcode, wire::Psn(psn), wire::has_reth(opcode) ? wire::Bth::kTimestamped : 0);
  writer.append<Body>() = body;
  writer.append_payload(zeros.data(), size - sizeof body);
  frame.resize(writer.finish());
  return frame;
}

class PlayedClient : NonMovable {
 public:
  static constexpr uint32_t kBuffers = 256;
  static constexpr ring::Token kServerToken{2};

  PlayedClient(serve::Clients& clients, unsigned range) {
    auto client = std::make_unique<serve::Client>(own_.file(), kServerToken);
    servers_file = client->take_own_memory();
    servers_ = sharing::SharedMemory::map(servers_file, sharing::SharedMemory::Peer::kReads, 0,
                                          sharing::kServerMemory);
    clients.put(range, client);
    sharing::Rings& own = header().rings;
    const sharing::Rings& theirs = servers_.header<sharing::ServerHeader>().rings;
    for (unsigned pair = 0; pair < sharing::kRingPairs; ++pair) {
      writers[pair] = {own.sent[pair], sharing::kClientToken, kServerToken, theirs.received[pair]};
      readers_[pair] = {theirs.sent[pair], sharing::kClientToken, kServerToken, own.received[pair]};
    }
  }

  sharing::ClientHeader& header() const { return own_.header<sharing::ClientHeader>(); }
  uint8_t* buffer(uint32_t index) const {
    return own_.buffers<sharing::ClientHeader>()[index].frame.data();
  }
  const sharing::ServerHeader::Port& status(unsigned pair) const {
    return servers_.header<sharing::ServerHeader>().ports[pair];
  }

  // Returns false if the server still has all the buffers. Use one pair of rings at a time.
  bool send(unsigned pair, std::span<const uint8_t> frame) {
    writers[pair].reclaim([](uint32_t /*buffer*/) {});
    if (writers[pair].held() == kBuffers) return false;
    std::memcpy(buffer(next_buffer_), frame.data(), frame.size());
    writers[pair].push(next_buffer_, frame.size(), 0);
    writers[pair].publish();
    next_buffer_ = (next_buffer_ + 1) % kBuffers;
    return true;
  }

  // Releases the frames that have arrived, and returns their sizes.
  std::vector<size_t> receive(unsigned pair) {
    std::vector<size_t> sizes;
    while (const auto next = readers_[pair].peek()) {
      sizes.push_back(next->size);
      readers_[pair].release(readers_[pair].take());
    }
    readers_[pair].report();
    return sizes;
  }

  UniqueFd servers_file;
  std::array<ring::RingWriter, sharing::kRingPairs> writers;

 private:
  sharing::SharedMemory own_ =
      sharing::SharedMemory::create(sizeof(sharing::ClientHeader) + kBuffers * sizeof(ring::Buffer),
                                    sharing::SharedMemory::Peer::kWrites);
  sharing::SharedMemory servers_;
  std::array<ring::RingReader, sharing::kRingPairs> readers_;
  uint32_t next_buffer_ = 0;
};

}  // namespace mrc::test
