// Under `mrc serve`, one process cannot harm another.
#include <sys/mman.h>

#include <algorithm>
#include <filesystem>

#include "serve/ranges.hpp"
#include "support/catch.hpp"
#include "support/served_host.hpp"
#include "wire/neighbour.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

Bytes endpoint_request(const ServedHost& host, const wire::Route& route,
                       wire::EndpointOperation operation, uint32_t ports = 0, uint32_t id = 0) {
  wire::Erth erth{.operation_bits = static_cast<uint8_t>(operation)};
  erth.port_status.set(ports);
  return packet_of(host.link(), route, wire::Opcode::kEndpointRequest, erth, sizeof erth, id);
}

Bytes neighbour_frame(const wire::Link& link, const wire::NeighbourMessage& message) {
  Bytes frame(wire::kFrameCapacity);
  frame.resize(wire::write_neighbour(frame.data(), link, message));
  return frame;
}

}  // namespace

TEST_CASE("a client gets only the frames of its own range, from the port and from the host") {
  ServedHost host;
  PlayedClient first(host.clients, 0);
  PlayedClient last(host.clients, 63);
  host.arrive(host.write(host.inward(qp_in(63))));
  host.arrive(host.write(host.inward(qp_in(5))));
  host.arrive(host.write(host.outward(qp_in(0))));
  CHECK(first.receive(0).empty());
  CHECK(last.receive(0).size() == 1);
  CHECK(host.forwarder.counters().unclaimed == 2);

  wire::Route local = host.outward(qp_in(0));
  local.destination = local.source;
  last.send(sharing::kLocalRings, host.write(local));
  host.run();
  CHECK(first.receive(sharing::kLocalRings).size() == 1);
  CHECK(last.receive(sharing::kLocalRings).empty());
  CHECK(host.sent.empty());
}

TEST_CASE("a client cannot send in another's name, or speak for the host") {
  using wire::NeighbourMessage;
  ServedHost host;
  PlayedClient client(host.clients, 3);
  const auto datagram_from = [&](uint32_t qpn) {
    wire::Deth deth{};
    deth.source_qp.set(qpn);
    return packet_of(host.link(), host.outward(77), wire::Opcode::kDatagram, deth);
  };
  const auto status = [&](uint32_t ports) {
    return endpoint_request(host, host.outward(2), wire::EndpointOperation::kPortStatus, ports);
  };
  const wire::IpAddress own = host.rules.settings().address;
  const std::vector<Bytes> honest{
      host.write(host.outward(77)), datagram_from(qp_in(3)), status(1),
      neighbour_frame(host.link(), {.sender = own, .target = host.peer})};
  for (const Bytes& frame : honest) client.send(0, frame);
  host.run();
  CHECK(host.sent == honest);

  Bytes other_mac = honest[0];
  other_mac[11] ^= 1;
  wire::Link tagged = host.link();
  tagged.vlan = 7;
  const std::vector<Bytes> forged{
      other_mac,
      host.write(host.inward(77)),
      host.write(host.outward(77), 4240),
      packet_of(tagged, host.outward(77), wire::Opcode::kAck, wire::Aeth{}),
      packet_of(host.link(), host.outward(2), wire::Opcode::kEndpointResponse, wire::Eeth{}),
      datagram_from(qp_in(4)),
      status(0),
      neighbour_frame(host.link(), {.sender = host.peer, .target = own}),
      neighbour_frame(host.link(), {NeighbourMessage::Kind::kAdvertisement, own, own}),
      Bytes(honest[0].begin(), honest[0].begin() + 30)};
  for (const Bytes& frame : forged) client.send(0, frame);
  client.writers[0].push(PlayedClient::kBuffers, 100, 0);
  client.writers[0].push(0, wire::kFrameCapacity + 1, 0);
  client.writers[0].publish();
  host.run();
  CHECK(host.sent.size() == honest.size());
  CHECK(client.status(0).refused == forged.size() + 2);
}

TEST_CASE("a frame that is longer than a buffer is refused before it is copied") {
  serve::Clients clients;
  PlayedClient client(clients, 0);
  std::fill_n(client.buffer(0), wire::kFrameCapacity, 0xAA);
  client.writers[0].push(0, wire::kFrameCapacity + 1, 0);
  client.writers[0].publish();
  Bytes copy(2 * wire::kFrameCapacity);
  CHECK(clients.by_range[0]->take(0, copy.data()) == 0);
  CHECK(std::ranges::count(copy, 0xAA) == 0);
}

TEST_CASE("the server answers for the host, and a response goes to the client that asked") {
  ServedHost host;
  PlayedClient asker(host.clients, 9);
  PlayedClient other(host.clients, 0);
  host.arrive(endpoint_request(host, host.inward(2), wire::EndpointOperation::kEvProbe));
  host.arrive(neighbour_frame({.source = {{2, 9}}},
                              {.sender = host.peer, .target = host.rules.settings().address}));
  CHECK(host.sent.size() == 2);

  asker.send(0, endpoint_request(host, host.outward(2), wire::EndpointOperation::kEvProbe, 0, 500));
  host.run();
  host.arrive(packet_of(host.link(), host.inward(2), wire::Opcode::kEndpointResponse, wire::Eeth{},
                        sizeof(wire::Eeth), 500));
  CHECK(asker.receive(0).size() == 1);
  CHECK(other.receive(0).empty());

  host.arrive(endpoint_request(host, host.inward(2), wire::EndpointOperation::kPortStatus));
  CHECK(asker.receive(0).size() == 1);
  CHECK(other.receive(0).size() == 1);
}

TEST_CASE("a client that does not read loses only its own frames") {
  ServedHost host;
  PlayedClient stopped(host.clients, 1);
  PlayedClient running(host.clients, 2);
  size_t received = 0;
  for (int i = 0; i < 1500; ++i) {
    for (const unsigned range : {1, 2}) host.arrive(host.write(host.inward(qp_in(range))));
    received += running.receive(0).size();
  }
  CHECK(received == 1500);
  CHECK(stopped.status(0).missed == 1500 - ring::DescriptorRing::kSlots);
  CHECK(stopped.receive(0).size() == ring::DescriptorRing::kSlots);
  host.arrive(host.write(host.inward(qp_in(1))));
  CHECK(stopped.receive(0).size() == 1);
}

TEST_CASE("senders share a full port equally by bytes, whatever their frames' sizes") {
  ServedHost host;
  std::deque<PlayedClient> clients;
  const std::array<Bytes, 3> frames{host.write(host.outward(77), 4096),
                                    host.write(host.outward(77), 2048),
                                    host.write(host.outward(77), 1024)};
  for (const unsigned range : {0, 17, 63}) clients.emplace_back(host.clients, range);
  Random random(seed());
  host.port.ring_full = [&] { return random.chance(0.3); };
  while (host.sent.size() < 3000) {
    for (size_t i = 0; i < clients.size(); ++i) {
      while (clients[i].send(0, frames[i])) continue;
    }
    host.forwarder.poll(host.now);
  }
  std::array<double, 3> bytes{};
  for (size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = static_cast<double>(std::ranges::count(host.sent, frames[i]) * frames[i].size());
  CHECK(std::ranges::min(bytes) > 0.9 * std::ranges::max(bytes));
}

TEST_CASE("neither side's memory can be turned against the server") {
  using sharing::SharedMemory;
  serve::Clients clients;
  const PlayedClient client(clients, 0);
  const int servers = client.servers_file.get();
  CHECK(mmap(nullptr, 4096, PROT_WRITE, MAP_SHARED, servers, 0) == MAP_FAILED);
  CHECK(pwrite(servers, "x", 1, 0) == -1);
  CHECK(ftruncate(servers, 0) == -1);

  const auto complaint = [](const UniqueFd& file) {
    return complaint_of([&] { serve::Client(file, ring::Token{2}); });
  };
  const UniqueFd unsealed(memfd_create("rings", 0));
  REQUIRE(ftruncate(unsealed.get(), 1 << 20) == 0);
  CHECK(mentions(complaint(unsealed), "sealed"));
  CHECK(mentions(complaint(UniqueFd()), "sealed"));
  for (const size_t bytes : {size_t{4096}, sharing::kLargestClientMemory + 4096})
    CHECK(mentions(complaint(SharedMemory::create(bytes, SharedMemory::Peer::kWrites).file()),
                   "bytes"));
}

TEST_CASE("a range is dealt again last, and a restarted server saves it for its process") {
  const auto path = std::filesystem::temp_directory_path() / fmt::format("mrc-ranges.{}", getpid());
  const pid_t stranger = getppid();
  std::optional<serve::Ranges> ranges(std::in_place, path);
  CHECK(mentions(complaint_of([&] { serve::Ranges{path}; }), "another mrc serve"));
  const unsigned saved = ranges->take(getpid(), std::nullopt);
  const unsigned freed = ranges->take(stranger, std::nullopt);
  ranges->give_back(freed);
  for (int i = 0; i < 62; ++i)
    ranges->give_back([&] {
      const unsigned next = ranges->take(stranger, std::nullopt);
      CHECK(next != freed);
      return next;
    }());

  ranges.emplace(path);
  CHECK(mentions(complaint_of([&] { ranges->take(stranger, saved); }), "another process"));
  CHECK(mentions(complaint_of([&] { ranges->take(stranger, 64); }), "another process"));
  for (int i = 0; i < 63; ++i) CHECK(ranges->take(stranger, std::nullopt) != saved);
  CHECK(mentions(complaint_of([&] { ranges->take(stranger, std::nullopt); }), "64 processes"));
  CHECK(ranges->take(getpid(), saved) == saved);
  std::filesystem::remove(path);
}
