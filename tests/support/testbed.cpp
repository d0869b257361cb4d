#include "support/testbed.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#include "support/allocations.hpp"

namespace mrc::test {
namespace {

// Every poll takes some time, so that a QP that never rests runs out of it.
constexpr Duration kPollTime = 200ns;

transport::Settings settings_of(const Fabric& fabric, int number) {
  transport::Settings settings;
  const auto host = static_cast<uint8_t>(number + 1);
  settings.address = fabric.ipv4 ? wire::IpAddress::from_v4({192, 0, 2, host})
                                 : *wire::IpAddress::parse("2001:db8::" + std::to_string(host));
  settings.routing = fabric.routing;
  settings.window_bytes = fabric.window_bytes;
  for (path::Plane plane = 0; plane < fabric.planes; ++plane) {
    settings.links.push_back({.source = {{2, 0, 0, 0, host, plane}}});
  }
  return settings;
}

std::vector<engine::Port*> make_ports(Node& node, path::Plane planes) {
  std::vector<engine::Port*> ports;
  ports.reserve(planes);
  for (path::Plane plane = 0; plane < planes; ++plane) {
    ports.push_back(node.ports.emplace_back(std::make_unique<TestPort>(node.pool)).get());
    node.context.outbox.set_link(plane, true);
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

Node::Node(const Fabric& fabric, int number)
    : memory(mix(fabric.seed) + number),
      context(settings_of(fabric, number), memory, pool, 2 * fabric.seed + number,
              fabric.deferred_capacity),
      engine(context, pool, make_ports(*this, fabric.planes), wire::kMaxPathMtu) {}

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

Testbed::Testbed(const Fabric& fabric) : first_(fabric, 0), second_(fabric, 1) {
  for (const int from : {0, 1}) {
    for (path::Plane plane = 0; plane < fabric.planes; ++plane) {
      node(from).ports[plane]->on_transmit = [this, from, plane](Bytes bytes, Instant /*now*/) {
        Flight flight{from, plane, std::move(bytes)};
        tamper(flight);
        if (!flight.lost) launch(flight);
      };
    }
  }
}

void Testbed::launch(const Flight& flight) {
  node(1 - flight.from).ports[flight.plane]->inbox.emplace(now_ + flight.delay, flight.bytes);
}

bool Testbed::run_until(const std::function<bool()>& done, Duration at_most) {
  const auto due = [](const Node& node) {
    return std::max(node.engine.deadline(), node.stalled_until);
  };
  for (const Instant end = now_ + at_most; !done();) {
    Node& next = due(first_) <= now_ && due(second_) <= now_
                     ? node(static_cast<int>(now_.time_since_epoch() / kPollTime % 2))
                     : node(due(first_) <= due(second_) ? 0 : 1);
    now_ = std::min(std::max(now_ + kPollTime, due(next)), end);
    if (now_ == end) return false;
    const CountAllocations counting(&next.allocations);
    next.engine.poll(now_);
  }
  return true;
}

}  // namespace mrc::test
