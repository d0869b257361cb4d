#include "sim/roce/switches.hpp"

#include <algorithm>
#include <cmath>

namespace mrc::sim::roce {
namespace {

using fabric::Tier;

constexpr double kLargestFrame = kOverhead + wire::kMaxPathMtu;
// An ingress port is paused when it holds this share of the buffer's free space.
constexpr double kPauseShare = 1.0 / 8;
// The chance of a mark rises to this at `ecn_to`, and is 1 beyond.
constexpr double kLargestMarkChance = 0.2;

// Routing learns of a failure, and of its repair, some time later. It already knows of a failure
// that holds from the start, and it damps a flapping link, which stays withdrawn.
bool routing_knows(const fabric::Fault& fault, Duration now, Duration convergence) {
  return fault.kills() && (fault.at == 0ns || now >= fault.at + convergence) &&
         (!fault.until || now < *fault.until + convergence);
}

}  // namespace

Switches::Switches(const Scenario& scenario, Routes& routes, Nics& nics)
    : scenario_(scenario),
      routes_(routes),
      nics_(nics),
      random_(scenario.seed),
      links_(2 * scenario.fabric.topology.cables()) {
  const fabric::Topology& topology = scenario.fabric.topology;
  const uint32_t t0s = topology.count(Tier::kT0);
  const uint32_t t1s = topology.count(Tier::kT1);
  buffered_.resize(size_t{t0s} + t1s + topology.count(Tier::kT2));
  for (size_t number = 0; number < links_.size(); ++number) {
    const fabric::Cable cable = topology.cable(number / 2);
    const fabric::Node far = number % 2 == 1 ? cable.lower : topology.upper_end(cable);
    const bool joins_host = cable.lower.tier == Tier::kHost;
    Link& link = links_[number];
    link.far_buffer = far.tier == Tier::kHost ? kHost
                      : far.tier == Tier::kT0 ? far.index
                      : far.tier == Tier::kT1 ? t0s + far.index
                                              : t0s + t1s + far.index;
    link.from_host = joins_host && number % 2 == 0;
    link.delay = joins_host ? scenario.fabric.host_link_delay : scenario.fabric.switch_link_delay;
    link.bits_per_second = scenario.fabric.bits_per_second;
  }
  // A slow NIC holds back its switch port, which thus sends at the NIC's rate.
  for (const SlowHost& slow : scenario.slow_hosts) {
    double& rate = links_[2 * size_t{slow.host} + 1].bits_per_second;
    rate = std::min(rate, slow.bits_per_second);
  }
  for (uint32_t number = 0; number < scenario.faults.size(); ++number) {
    const fabric::Fault& fault = scenario.faults[number];
    add_event(fault.at, Event::Kind::kFault, number);
    if (!fault.kills()) continue;
    add_event(fault.at + scenario.roce.convergence, Event::Kind::kConvergence, number);
    if (fault.until)
      add_event(*fault.until + scenario.roce.convergence, Event::Kind::kConvergence, number);
  }
}

void Switches::add_event(Duration time, Event::Kind kind, uint32_t subject, const Packet& packet) {
  events_.push({time, next_order_++, packet, subject, kind});
}

void Switches::schedule_drain(uint32_t number, Duration time) {
  Link& link = links_[number];
  time = std::max(time, link.idle_from);
  if (time >= link.drain_at) return;
  link.drain_at = time;
  add_event(time, Event::Kind::kDrain, number);
}

void Switches::run_next_event() {
  const auto [now, order, packet, subject, kind] = events_.top();
  events_.pop();
  switch (kind) {
    case Event::Kind::kArrival: return arrive(subject, packet, now);
    case Event::Kind::kDrain:
      if (links_[subject].drain_at != now) return;
      links_[subject].drain_at = kNoEvent;
      return drain(subject, now);
    case Event::Kind::kXoff:
      ++links_[subject].counters.pauses;
      links_[subject].paused_since = now;
      return;
    case Event::Kind::kXon:
      counters(subject, now);
      links_[subject].paused_since.reset();
      return schedule_drain(subject, now);
    case Event::Kind::kFault:
      if (const auto next = scenario_.faults[subject].next_change(now))
        add_event(*next, Event::Kind::kFault, subject);
      break;
    case Event::Kind::kConvergence: break;
  }
  apply_faults(scenario_.faults[subject].cables, now);
}

const Switches::Counters& Switches::counters(size_t link, Duration now) {
  if (std::optional<Duration>& since = links_[link].paused_since)
    links_[link].counters.paused += now - std::exchange(*since, now);
  return links_[link].counters;
}

void Switches::arrive(uint32_t number, Packet packet, Duration now) {
  Link& link = links_[number];
  link.counters.met_fault |= link.has_fault;
  if (link.condition.dead || random_.chance(link.condition.loss)) {
    ++link.counters.load.lost;
  } else if (link.far_buffer == kHost) {
    nics_.on_arrival(packet, now);
  } else if (++packet.hop; packet.kind != Packet::Kind::kData || admit(number, packet, now)) {
    enqueue(packet, now);
  } else {
    ++links_[routes_[packet.route].links[packet.hop]].counters.load.dropped;
  }
}

double Switches::free_bytes(const Link& ingress) const {
  return scenario_.roce.buffer - static_cast<double>(buffered_[ingress.far_buffer]);
}

bool Switches::admit(uint32_t number, const Packet& packet, Duration now) {
  Link& ingress = links_[number];
  const uint32_t size = packet.wire_size();
  if (ingress.is_pausing) {
    // The headroom takes what the link carries while XOFF crosses it, and the frames at both ends.
    const double headroom =
        2 * to_seconds(ingress.delay) * ingress.bits_per_second / 8 * ingress.condition.speed +
        3 * kLargestFrame;
    if (static_cast<double>(ingress.headroom_bytes + size) > headroom) return false;
    ingress.headroom_bytes += size;
    return true;
  }
  const Link& egress = links_[routes_[packet.route].links[packet.hop]];
  if (!scenario_.roce.pfc && static_cast<double>(egress.data_bytes + size) > free_bytes(ingress))
    return false;
  ingress.shared_bytes += size;
  buffered_[ingress.far_buffer] += size;
  if (scenario_.roce.pfc &&
      static_cast<double>(ingress.shared_bytes) > kPauseShare * free_bytes(ingress)) {
    ingress.is_pausing = true;
    add_event(now + ingress.delay, Event::Kind::kXoff, number);
  }
  return true;
}

void Switches::release(uint32_t number, const Packet& packet, Duration now) {
  Link& ingress = links_[number];
  const uint64_t from_headroom = std::min<uint64_t>(ingress.headroom_bytes, packet.wire_size());
  ingress.headroom_bytes -= from_headroom;
  ingress.shared_bytes -= packet.wire_size() - from_headroom;
  buffered_[ingress.far_buffer] -= packet.wire_size() - from_headroom;
  const double resume_at = std::max(kPauseShare * free_bytes(ingress) - 2 * kLargestFrame, 0.0);
  if (ingress.is_pausing && ingress.headroom_bytes == 0 &&
      static_cast<double>(ingress.shared_bytes) <= resume_at) {
    ingress.is_pausing = false;
    add_event(now + ingress.delay, Event::Kind::kXon, number);
  }
}

void Switches::enqueue(const Packet& packet, Duration now) {
  const uint32_t number = routes_[packet.route].links[packet.hop];
  Link& link = links_[number];
  const bool is_data = packet.kind == Packet::Kind::kData;
  Ring<Packet>& queue = is_data ? link.data : link.control;
  queue.reserve(queue.size() + 1);
  queue.push(packet);
  link.data_bytes += is_data ? packet.wire_size() : 0;
  if (link.idle_from <= now && !link.from_host) return drain(number, now);
  schedule_drain(number, now);
}

std::optional<Packet> Switches::dequeue(uint32_t number, Duration now) {
  Link& link = links_[number];
  if (!link.control.empty()) return link.control.pop();
  if (link.paused_since) return std::nullopt;
  if (link.from_host) return nics_.pull(number / 2, now);
  if (link.data.empty()) return std::nullopt;

  Packet packet = link.data.pop();
  link.data_bytes -= packet.wire_size();
  release(routes_[packet.route].links[packet.hop - 1], packet, now);
  const RoceSettings& roce = scenario_.roce;
  const double excess =
      (static_cast<double>(link.data_bytes) / link.condition.speed - roce.ecn_from) /
      (roce.ecn_to - roce.ecn_from);
  if (roce.dcqcn && !packet.is_marked &&
      random_.chance(excess > 1 ? 1 : excess * kLargestMarkChance)) {
    packet.is_marked = true;
    ++link.counters.load.marked;
  }
  return packet;
}

void Switches::drain(uint32_t number, Duration now) {
  Link& link = links_[number];
  if (link.idle_from > now) return schedule_drain(number, now);
  const auto packet = dequeue(number, now);
  if (!packet) return;
  link.counters.load.bytes += packet->wire_size();
  link.counters.load.data_packets += packet->kind == Packet::Kind::kData ? 1 : 0;
  const double time = packet->wire_size() * 8e9 / (link.bits_per_second * link.condition.speed) +
                      link.spare_nanoseconds;
  link.spare_nanoseconds = time - std::floor(time);
  link.idle_from = now + Duration(static_cast<int64_t>(time));
  add_event(link.idle_from + link.delay, Event::Kind::kArrival, number, *packet);
  if (link.from_host || !link.control.empty() || !link.data.empty()) schedule_drain(number, now);
}

void Switches::apply_faults(const std::vector<size_t>& cables, Duration now) {
  for (const size_t cable : cables) {
    for (const bool downwards : {false, true}) {
      const size_t number = 2 * cable + (downwards ? 1 : 0);
      Link& link = links_[number];
      link.condition = {};
      link.has_fault = false;
      bool is_known = false;
      for (const fabric::Fault& fault : scenario_.faults) {
        if (!std::ranges::binary_search(fault.cables, cable)) continue;
        // A routing session needs both directions of its cable.
        is_known |= routing_knows(fault, now, scenario_.roce.convergence);
        if (!fault.affects(downwards) || !fault.holds_at(now)) continue;
        link.condition.add(fault, scenario_.fabric.bits_per_second);
        link.has_fault = true;
      }
      // A switch needs no routing protocol to leave out an uplink of its own that it sees is down.
      routes_.set_withdrawn(number, is_known || (link.condition.looks_down && !downwards));
    }
  }
}

}  // namespace mrc::sim::roce
