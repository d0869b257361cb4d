#include "node/loop_prober.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace mrc::transport {
namespace {

constexpr uint8_t kLoopMark = 'L';
// Probes wait while a port's queue holds this many frames, so that the QPs still find room.
constexpr size_t kMostProbesQueued = 128;
constexpr Duration kRetryPair = 20us;

}  // namespace

LoopProber::LoopProber(EngineShared& shared, std::vector<path::Loop> loops, uint32_t timeout)
    : shared_(shared),
      loops_(std::move(loops)),
      tallies_(loops_.size()),
      timeout_(timeout),
      returned_(timeout * loops_.size()),
      node_(shared.directory, shared.settings, shared.settings.address),
      self_(shared, node_.node(),
            {.address = shared.settings.address,
             .qpn = wire::kEndpointQpn,
             .outer_headers = path::EvEncapsulation{wire::Encapsulation::kSrv6},
             .over_the_wire = true}),
      id_(shared.random.next()) {
  evs_.reserve(loops_.size());
  for (const path::Loop& loop : loops_) {
    evs_.push_back(
        {path::loop_path(shared.settings.routing, shared.settings.address, loop.plane, loop.t1),
         loop.plane});
  }
}

bool LoopProber::is_own_probe(const wire::Packet& request, const wire::IpAddress& own) {
  const auto& erth = request.control<wire::Erth>();
  return request.source() == own && erth.vendor_info == kLoopMark &&
         request.icrc == reinterpret_cast<const uint8_t*>(&erth + 1) + sizeof(Label);
}

void LoopProber::on_return(const wire::Packet& probe, Instant now) {
  Label label{};
  std::memcpy(&label, probe.icrc - sizeof label, sizeof label);
  const uint32_t rounds_sent = round_ + (label.loop < next_loop_ ? 1 : 0);
  if (label.prober != id_ || label.loop >= loops_.size() ||
      rounds_sent - label.round - 1 >= timeout_) {
    return shared_.counters.drop(Drop::kStrayResponse);
  }
  returned(label.round, label.loop) |= 1 << label.index_in_pair % 2;
  Duration& least = tallies_[label.loop].least_rtt;
  least = std::min(least, now - label.sent);
}

void LoopProber::run(Instant now) {
  for (; next_loop_ < loops_.size(); ++next_loop_) {
    if (!send_pair(next_loop_, now)) {
      due_ = now + kRetryPair;
      return;
    }
    const uint8_t oldest = std::exchange(returned(round_, next_loop_), 0);
    if (round_ >= timeout_) tallies_[next_loop_].add_pair(std::popcount(oldest));
  }
  next_loop_ = 0;
  ++round_;
  // Each round starts at a random point in its interval, so that the probes cannot fall into step
  // with a flapping link.
  round_starts_ = std::max(round_starts_ + kInterval, now);
  due_ = round_starts_ + Duration(mix(id_ + round_) % kInterval.count());
}

// Returns false if the pair must wait for room. On a plane without a link, the pair counts as sent,
// and so as lost.
bool LoopProber::send_pair(uint16_t loop, Instant now) {
  const path::Ev& ev = evs_[loop];
  if (!shared_.outbox.link_up(ev.plane)) return true;
  if (shared_.outbox.waiting(ev.plane).size() >= kMostProbesQueued) return false;
  for (const uint16_t index_in_pair : {0, 1}) {
    const Label label{id_, now, round_, loop, index_in_pair};
    self_.send(ev, self_.control_class(), sizeof(wire::Erth) + sizeof label,
               [&](wire::FrameWriter& writer) {
                 writer.start(wire::Opcode::kEndpointRequest, wire::Psn(round_ & 0xFFFF));
                 auto& erth = writer.append<wire::Erth>();
                 erth.operation_bits = static_cast<uint8_t>(wire::EndpointOperation::kEvProbe);
                 erth.vendor_info = kLoopMark;
                 writer.append_payload(reinterpret_cast<const uint8_t*>(&label), sizeof label);
               });
  }
  return true;
}

}  // namespace mrc::transport
