#include "serve/forwarder.hpp"

#include <bit>

namespace mrc::serve {

Forwarder::Forwarder(FrameRules& rules, const Clients& clients, wire::FramePool& pool,
                     std::vector<engine::Port*> ports, uint64_t seed)
    : rules_(rules),
      clients_(clients),
      pool_(pool),
      ports_(std::move(ports)),
      agent_(rules.settings(), pool, ports_, seed) {}

Forwarder::~Forwarder() {
  pool_.release(std::span(stock_).first(stock_size_));
  for (const Burst& burst : bursts_)
    pool_.release(std::span(burst.frames).first(burst.end).subspan(burst.first));
}

[[gnu::flatten]] bool Forwarder::poll(Instant now) {
  bool moved = ports_[0] != nullptr && turn_round();
  for (size_t plane = 0; plane < ports_.size(); ++plane) {
    if (ports_[plane] == nullptr) continue;
    moved |= receive(plane, now);
    moved |= transmit(plane, now);
  }
  agent_.poll(now);
  return moved;
}

void Forwarder::give(ClientSet receivers, unsigned pair, std::span<const uint8_t> frame) {
  receivers &= clients_.present;
  unflushed_ |= receivers;
  for (; receivers != 0; receivers &= receivers - 1)
    clients_.by_range[std::countr_zero(receivers)]->give(pair, frame);
}

void Forwarder::flush_clients(unsigned pair) {
  for (; unflushed_ != 0; unflushed_ &= unflushed_ - 1)
    clients_.by_range[std::countr_zero(unflushed_)]->flush(pair);
}

bool Forwarder::receive(path::Plane plane, Instant now) {
  std::array<wire::Frame, 2 * kBurst> room;
  const std::span frames = std::span(room).first(ports_[plane]->receive(room, now));
  if (frames.empty()) return false;
  for (const wire::Frame& frame : frames) wire::prefetch_headers(frame.data);
  size_t kept = 0;
  for (const wire::Frame frame : frames) {
    const FrameRules::Receivers receivers = rules_.receivers(frame.bytes());
    give(receivers.clients, plane, frame.bytes());
    counters_.unclaimed += !receivers.host && (receivers.clients & clients_.present) == 0 ? 1 : 0;
    if (!receivers.host || !agent_.offer(plane, frame, now)) frames[kept++] = frame;
  }
  flush_clients(plane);
  pool_.release(frames.first(kept));
  counters_.received += frames.size();
  return true;
}

// A client that emptied its ring gets no further turn in this call, so an idle client costs one
// look at its ring.
template <typename Forward>
size_t Forwarder::take_turns(unsigned pair, Forward forward) {
  size_t taken = 0;
  for (ClientSet waiting = clients_.present; waiting != 0 && taken < kBurst;) {
    const ClientSet later = waiting & (~ClientSet{1} << last_turn_[pair]);
    const unsigned range = last_turn_[pair] = std::countr_zero(later != 0 ? later : waiting);
    Client& client = *clients_.by_range[range];
    size_t frames = 0;
    for (size_t bytes = 0; frames < kTurnFrames && bytes < kTurnBytes; ++frames) {
      if (stock_size_ == 0 && client.has_frame(pair) && pool_.allocate(stock_))
        stock_size_ = stock_.size();
      const auto size =
          stock_size_ > 0 ? client.take(pair, stock_[stock_size_ - 1].data) : std::nullopt;
      if (!size) {
        waiting &= ~ring::only(range);
        break;
      }
      wire::Frame& frame = stock_[stock_size_ - 1];
      bytes += frame.size = *size;
      if (!forward(frame, range)) client.count_refusal(pair);
    }
    if (frames > 0) client.report(pair);
    taken += frames;
  }
  return taken;
}

// While the port is full, the frames stay in the clients' rings, which holds each client back.
bool Forwarder::transmit(path::Plane plane, Instant now) {
  Burst& burst = bursts_[plane];
  size_t taken = 0;
  if (burst.first == burst.end) {
    burst.first = burst.end = 0;
    taken = take_turns(plane, [&](const wire::Frame& frame, unsigned range) {
      if (!rules_.may_send(frame.bytes(), plane, range)) return false;
      burst.frames[burst.end++] = stock_[--stock_size_];
      return true;
    });
  }
  const std::span waiting = std::span(burst.frames).first(burst.end).subspan(burst.first);
  if (waiting.empty()) return taken > 0;
  engine::Port& port = *ports_[plane];
  if (!port.link().load(std::memory_order_relaxed)) {
    pool_.release(waiting);
    burst.first = burst.end;
    return true;
  }
  const size_t sent = port.transmit(waiting, now);
  port.flush();
  burst.first += sent;
  counters_.sent += sent;
  return true;
}

bool Forwarder::turn_round() {
  const size_t taken =
      take_turns(sharing::kLocalRings, [&](const wire::Frame& frame, unsigned range) {
        const ClientSet receiver = rules_.local_receiver(frame.bytes(), range);
        give(receiver, sharing::kLocalRings, frame.bytes());
        return receiver != 0;
      });
  flush_clients(sharing::kLocalRings);
  counters_.turned_round += taken;
  return taken > 0;
}

}  // namespace mrc::serve
