#include "sim/host.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

namespace mrc::sim {
namespace {

// This leaves room for the immediates that one QP may have waiting.
constexpr size_t kDeferredPerHost = 256;

transport::Settings settings_for(const Scenario& scenario, uint32_t number) {
  transport::Settings settings = scenario.host_settings;
  settings.address = scenario.fabric.topology.address(number);
  settings.links.assign(scenario.fabric.topology.planes, {.destination = {{2}}, .source = {{2}}});
  return settings;
}

}  // namespace

bool HeapFrames::allocate(std::span<wire::Frame> frames) {
  for (wire::Frame& frame : frames) {
    if (free_.empty())
      free_.push_back(
          buffers_.emplace_back(std::make_unique<std::array<uint8_t, wire::kFrameCapacity>>())
              ->data());
    frame = {free_.back(), nullptr, 0};
    free_.pop_back();
  }
  return true;
}

SimulatedHost::SimulatedHost(const Scenario& scenario, uint32_t number, size_t completions,
                             fabric::Network& network, wire::FramePool& pool,
                             transport::Placer placer, const Tap& tap)
    : network_(network),
      pool_(pool),
      tap_(tap),
      memory_(mix(scenario.seed) + number),
      shared_(settings_for(scenario, number), memory_, directory_, pool,
              mix(mix(scenario.seed) ^ number), kDeferredPerHost, placer),
      engine_(shared_, pool, make_ports(number, shared_.settings.planes()), exchange_, 0),
      completions_(completions, [](auto /*event*/) {}) {
  for (const SlowHost& slow : scenario.slow_hosts) {
    if (slow.host == number) slow_ = slow;
  }
}

std::vector<engine::Port*> SimulatedHost::make_ports(uint32_t number, path::Plane planes) {
  std::vector<engine::Port*> ports(planes);
  for (path::Plane plane = 0; plane < planes; ++plane) {
    ports[plane] = &ports_.emplace_back(*this, fabric::Node{fabric::Tier::kHost, plane, number});
  }
  return ports;
}

void SimulatedHost::take_in(path::Plane plane, const wire::Frame& frame) {
  Ring<wire::Frame>& inbox = ports_[plane].inbox;
  if (slow_ && inbox.size() >= slow_->ring) {
    ++ring_drops_;
    return pool_.release({&frame, 1});
  }
  inbox.reserve(inbox.size() + 1);
  inbox.push(frame);
}

void SimulatedHost::poll(Instant now) {
  engine_.poll(now);
  if (slow_)
    busy_until_ = now + from_seconds(static_cast<double>(std::exchange(bytes_taken_, 0)) * 8 /
                                     slow_->bits_per_second);
}

size_t SimulatedHost::Port::receive(std::span<wire::Frame> frames, Instant now) {
  if (room_at <= now) room_at = kNever;
  const size_t count = std::min(frames.size(), inbox.size());
  for (wire::Frame& frame : frames.first(count)) {
    frame = inbox.pop();
    host.bytes_taken_ += frame.size + fabric::kFrameGap;
  }
  return count;
}

// The port has no transmit ring, so a frame leaves at nearly the time at which it was built. Small
// frames, such as acknowledgements, go out together with the frame after them.
size_t SimulatedHost::Port::transmit(std::span<wire::Frame> frames, Instant now) {
  size_t taken = 0;
  if (host.network_.idle_from(self) <= now) {
    do {
      if (host.tap_) host.tap_(frames[taken], now);
      host.network_.inject(self, frames[taken], now);
    } while (frames[taken++].size < wire::kMinPathMtu && taken < frames.size());
  }
  room_at = taken < frames.size() ? host.network_.idle_from(self) : kNever;
  return taken;
}

uint8_t SimulatedHost::Port::backlog() {
  return host.slow_ ? static_cast<uint8_t>(std::min<size_t>(inbox.size() * 4 / host.slow_->ring, 3))
                    : 0;
}

}  // namespace mrc::sim
