#include "support/testbed.hpp"

#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "support/allocations.hpp"

namespace mrc::test {
namespace {

// Every poll takes some time, so that a test of a QP that is never idle still reaches its deadline.
constexpr Duration kPollTime = 200ns;

transport::Settings settings_of(const TestFabric& fabric, int number) {
  transport::Settings settings;
  const auto host = static_cast<uint8_t>(number + 1);
  settings.address = fabric.ipv4 ? wire::IpAddress::from_v4({192, 0, 2, host})
                                 : *wire::IpAddress::parse("2001:db8::" + std::to_string(host));
  settings.routing = fabric.routing;
  settings.congestion.window = fabric.window_bytes;
  for (path::Plane plane = 0; plane < fabric.planes; ++plane) {
    wire::Link& link = settings.links.emplace_back();
    link.source = {{2, 0, 0, 0, host, plane}};
    if (!fabric.discovery) link.destination = {{2, 0, 0, 0, static_cast<uint8_t>(3 - host), plane}};
  }
  return settings;
}

std::vector<engine::Port*> make_ports(TestNode& node, path::Plane planes) {
  std::vector<engine::Port*> ports;
  ports.reserve(planes);
  for (path::Plane plane = 0; plane < planes; ++plane) {
    ports.push_back(node.ports.emplace_back(std::make_unique<TestPort>(node.pool)).get());
  }
  return ports;
}

}  // namespace

bool HeapPool::allocate(std::span<wire::Frame> frames) {
  const CountAllocations ours(nullptr);
  if (in_use() + frames.size() > limit) return false;
  for (wire::Frame& frame : frames) {
    if (free_.empty()) free_.push_back(buffers_.emplace_back(wire::kFrameCapacity, 0xEE).data());
    frame = {free_.back(), nullptr, 0};
    free_.pop_back();
  }
  return true;
}

void HeapPool::release(std::span<const wire::Frame> frames) {
  const CountAllocations ours(nullptr);
  for (const wire::Frame& frame : frames) free_.push_back(frame.data);
}

size_t TestPort::receive(std::span<wire::Frame> frames, Instant now) {
  size_t count = 0;
  while (count < std::min(frames.size(), burst) && deadline() <= now &&
         pool_.allocate(frames.subspan(count, 1))) {
    const Bytes& bytes = inbox.begin()->second;
    std::copy(bytes.begin(), bytes.end(), frames[count].data);
    frames[count++].size = static_cast<uint32_t>(bytes.size());
    inbox.erase(inbox.begin());
  }
  return count;
}

size_t TestPort::transmit(std::span<wire::Frame> frames, Instant now) {
  const CountAllocations ours(nullptr);
  size_t count = 0;
  for (; count < frames.size() && !ring_full(); ++count) {
    on_transmit({frames[count].data, frames[count].data + frames[count].size}, now);
  }
  pool_.release(frames.first(count));
  return count;
}

TestNode::TestNode(const TestFabric& fabric, TestHost& host, int number)
    : memory(host.memory),
      shared(settings_of(fabric, number % 2), memory, host.directory, pool,
             2 * fabric.seed + number % 2, fabric.deferred_capacity),
      engine(shared, pool, make_ports(*this, fabric.planes), host.exchange, number / 2) {}

wire::Packet Flight::packet() const {
  wire::Packet parsed;
  wire::parse(bytes, {}, parsed);
  return parsed;
}

void Flight::set_traffic_class(wire::TrafficClass traffic_class) {
  uint8_t* network = bytes.data() + sizeof(wire::EthernetHeader);
  if (*network >> 4 == 6) {
    auto& header = *reinterpret_cast<wire::Ipv6Header*>(network);
    header.set_flow(traffic_class, header.flow_label());
    return;
  }
  auto& header = *reinterpret_cast<wire::Ipv4Header*>(network);
  header.traffic_class = traffic_class;
  header.checksum.set(0);
  header.checksum.set(header.complement_sum());
}

Testbed::Testbed(const TestFabric& fabric) {
  for (const int host : {0, 1}) hosts_.emplace_back(fabric, host);
  for (int from = 0; from < static_cast<int>(2 * fabric.engines); ++from) {
    nodes_.emplace_back(fabric, hosts_[from % 2], from);
    for (path::Plane plane = 0; plane < fabric.planes; ++plane) {
      node(from).ports[plane]->on_transmit = [this, from, plane](Bytes bytes, Instant /*now*/) {
        Flight flight{from % 2, plane, std::move(bytes)};
        tamper(flight);
        if (!flight.lost) launch(flight);
      };
    }
  }
}

void Testbed::launch(const Flight& flight) {
  int to = 1 - flight.from;
  if (nodes_.size() > 2 && flight.packet().udp != nullptr) {
    to += 2 * static_cast<int>(mix(flight.packet().udp->source_port.get()) % (nodes_.size() / 2));
  }
  TestPort& port = *node(to).ports[flight.plane];
  if (port.up) port.inbox.emplace(now_ + flight.delay, flight.bytes);
}

bool Testbed::run_until(const std::function<bool()>& done, Duration at_most) {
  const auto due = [](const TestNode& node) {
    return std::max(node.engine.deadline(), node.stalled_until);
  };
  for (const Instant end = now_ + at_most; !done();) {
    // Engines that are due at the same time take turns.
    const auto turn = static_cast<size_t>(now_.time_since_epoch() / kPollTime);
    TestNode* earliest = nullptr;
    Instant when = kNever;
    for (size_t i = 0; i < nodes_.size(); ++i) {
      TestNode& each = nodes_[(turn + i) % nodes_.size()];
      if (const Instant its = std::max(due(each), now_); earliest == nullptr || its < when) {
        earliest = &each;
        when = its;
      }
    }
    TestNode& next = *earliest;
    now_ = std::min(std::max(now_ + kPollTime, when), end);
    if (now_ == end) return false;
    const CountAllocations counting(&next.allocations);
    next.engine.poll(now_);
    ++next.polls;
  }
  return true;
}

}  // namespace mrc::test
