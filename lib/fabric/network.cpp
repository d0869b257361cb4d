#include "fabric/network.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace mrc::fabric {
namespace {

constexpr size_t kControlQueue = 0;
constexpr size_t kDataQueue = 1;
// Probes share the data class with writes, but are shorter than this many bytes.
constexpr uint32_t kLongestWithoutPayload = 200;

}  // namespace

Network::Network(const Fabric& fabric, wire::FramePool& pool, Edge& edge, uint64_t seed)
    : fabric_(fabric),
      pool_(pool),
      edge_(edge),
      random_(seed),
      links_(2 * fabric.topology.cables()) {
  for (size_t number = 0; number < fabric.topology.cables(); ++number) {
    const Cable cable = fabric.topology.cable(number);
    links_[2 * number].to = fabric.topology.upper_end(cable);
    links_[2 * number].from_host = cable.lower.tier == Tier::kHost;
    links_[2 * number + 1].to = cable.lower;
  }
}

Network::~Network() {
  uint64_t ignored = 0;
  for (; !events_.empty(); events_.pop()) {
    if (events_.top().kind == Event::Kind::kArrival) discard(events_.top().frame, ignored);
  }
  for (Link& link : links_) {
    for (Ring<wire::Frame>& queue : link.queues) {
      while (!queue.empty()) discard(queue.pop(), ignored);
    }
  }
}

void Network::add_event(Instant time, Event::Kind kind, uint32_t subject,
                        const wire::Frame& frame) {
  events_.push({time, next_order_++, frame, subject, kind});
}

void Network::discard(const wire::Frame& frame, uint64_t& counter) {
  ++counter;
  --frames_inside_;
  pool_.release({&frame, 1});
}

void Network::inject(Node host, const wire::Frame& frame, Instant now) {
  ++frames_inside_;
  const uint32_t number = link_of({{host, 0}, false});
  if (ipv6_header_of(frame) == nullptr) return discard(frame, links_[number].load.dropped);
  enqueue(number, frame, now);
}

void Network::run_next_event() {
  const Event event = events_.top();
  events_.pop();
  switch (event.kind) {
    case Event::Kind::kArrival: return arrive(links_[event.subject], event.frame, event.time);
    case Event::Kind::kFault: return toggle(event.subject, event.time);
    case Event::Kind::kDrain: break;
  }
  links_[event.subject].will_drain = false;
  drain(event.subject, event.time);
}

void Network::arrive(Link& link, const wire::Frame& frame, Instant now) {
  if (link.condition.dead) edge_.on_lost_to_dead_link(frame, now);
  if (link.condition.dead || random_.chance(link.condition.loss))
    return discard(frame, link.load.lost);
  if (link.to.tier == Tier::kHost) {
    --frames_inside_;
    return edge_.on_arrival(link.to, frame, now);
  }
  auto egress =
      forward(fabric_, link.to, *ipv6_header_of(frame), frame.size - sizeof(wire::EthernetHeader));
  if (!egress) return discard(frame, link.load.dropped);
  const uint32_t uplinks = egress->has_alternatives ? fabric_.topology.uplinks(link.to.tier) : 0;
  for (uint32_t tried = 1; tried < uplinks && links_[link_of(*egress)].condition.looks_down;
       ++tried) {
    egress->cable.uplink = (egress->cable.uplink + 1) % uplinks;
  }
  enqueue(link_of(*egress), frame, now);
}

void Network::enqueue(uint32_t number, wire::Frame frame, Instant now) {
  Link& link = links_[number];
  wire::Ipv6Header& header = *ipv6_header_of(frame);
  const wire::Dialect& dialect = classes_.dialect;
  const uint8_t dscp = header.traffic_class().dscp();
  size_t which = dscp == classes_.dscp_control || dscp == dialect.dscp_trimmed ||
                         dscp == dialect.dscp_trimmed_last_hop
                     ? kControlQueue
                     : kDataQueue;

  const auto is_full = [&] {
    const float room = static_cast<float>(fabric_.queues.data) * link.condition.speed *
                       (which == kControlQueue ? 2 : 1);
    return !link.from_host && link.queued_bytes[which] > 0 &&
           static_cast<float>(link.queued_bytes[which] + frame.size) > room;
  };
  if (which == kDataQueue && fabric_.queues.trimming && is_full()) {
    trim(frame, header,
         link.to.tier == Tier::kHost ? dialect.dscp_trimmed_last_hop : dialect.dscp_trimmed);
    ++link.load.trimmed;
    which = kControlQueue;
  }
  if (is_full()) return discard(frame, link.load.dropped);

  Ring<wire::Frame>& queue = link.queues[which];
  queue.reserve(queue.size() + 1);
  queue.push(frame);
  link.queued_bytes[which] += frame.size + kFrameGap;
  if (!link.will_drain) drain(number, now);
}

// Sends the next frame if the link is idle, and schedules another call if frames remain.
void Network::drain(uint32_t number, Instant now) {
  Link& link = links_[number];
  if (link.idle_from <= now) {
    const size_t which = link.queues[kControlQueue].empty() ? kDataQueue : kControlQueue;
    const wire::Frame frame = link.queues[which].pop();
    const uint32_t size = frame.size + kFrameGap;
    link.queued_bytes[which] -= size;

    const Queues& queues = fabric_.queues;
    const bool to_host = link.to.tier == Tier::kHost;
    if (which == kDataQueue && !link.from_host && (!to_host || queues.last_hop_ecn) &&
        random_.chance((static_cast<double>(link.queued_bytes[which]) / link.condition.speed -
                        queues.ecn_from) /
                       (queues.ecn_to - queues.ecn_from))) {
      link.load.marked += mark_congested(*ipv6_header_of(frame)) ? 1 : 0;
    }
    link.load.bytes += size;
    link.load.data_packets += frame.size > kLongestWithoutPayload ? 1 : 0;

    const double time =
        size * 8e9 / (fabric_.bits_per_second * link.condition.speed) + link.spare_nanoseconds;
    link.spare_nanoseconds = time - std::floor(time);
    link.idle_from = now + Duration(static_cast<int64_t>(time));
    add_event(link.idle_from +
                  (to_host || link.from_host ? fabric_.host_link_delay : fabric_.switch_link_delay),
              Event::Kind::kArrival, number, frame);
  }
  link.will_drain = !link.queues[kControlQueue].empty() || !link.queues[kDataQueue].empty();
  if (link.will_drain) add_event(link.idle_from, Event::Kind::kDrain, number);
}

void Network::schedule(const Fault& fault, Instant origin) {
  add_event(origin + fault.at, Event::Kind::kFault, static_cast<uint32_t>(faults_.size()));
  faults_.push_back({fault, origin});
}

void Network::toggle(uint32_t number, Instant now) {
  auto& [fault, origin, in_force] = faults_[number];
  in_force = fault.holds_at(now - origin);
  apply_faults(fault.cables, now);
  const std::optional<Duration> next = fault.next_change(now - origin);
  if (next && !fault.cables.empty()) add_event(origin + *next, Event::Kind::kFault, number);
}

void Network::mend(const std::vector<size_t>& cables, Instant now) {
  for (ScheduledFault& scheduled : faults_) {
    if (scheduled.origin + scheduled.fault.at > now) continue;
    std::erase_if(scheduled.fault.cables, [&](size_t cable) {
      return std::binary_search(cables.begin(), cables.end(), cable);
    });
  }
  apply_faults(cables, now);
}

// Recomputes the state of these cables from all the faults in force, because faults may overlap.
void Network::apply_faults(const std::vector<size_t>& cables, Instant now) {
  for (const size_t cable : cables) {
    for (const bool downwards : {false, true}) {
      Link& link = links_[2 * cable + (downwards ? 1 : 0)];
      const bool looked_down = std::exchange(link.condition, {}).looks_down;
      for (const auto& [fault, origin, in_force] : faults_) {
        if (in_force && fault.affects(downwards) && std::ranges::binary_search(fault.cables, cable))
          link.condition.add(fault, fabric_.bits_per_second);
      }
      if (link.to.tier == Tier::kHost && link.condition.looks_down != looked_down)
        edge_.on_link_change(link.to, !link.condition.looks_down, now);
    }
  }
}

}  // namespace mrc::fabric
