#include "serve/host_agent.hpp"

namespace mrc::serve {
namespace {

const std::atomic<bool> never_up = false;

}  // namespace

HostAgent::Tap::Tap(engine::Port* port)
    : Port(port != nullptr ? port->link() : never_up), port_(port) {}

size_t HostAgent::Tap::receive(std::span<wire::Frame> frames, Instant /*now*/) {
  frames = frames.first(std::min(frames.size(), waiting.size()));
  for (wire::Frame& frame : frames) frame = waiting.pop();
  return frames.size();
}

HostAgent::HostAgent(const transport::Settings& settings, wire::FramePool& pool,
                     const std::vector<engine::Port*>& ports, uint64_t seed)
    : shared_(settings, memory_, directory_, pool, seed, 0),
      engine_(shared_, pool, make_taps(ports), exchange_, 0) {}

std::vector<engine::Port*> HostAgent::make_taps(const std::vector<engine::Port*>& ports) {
  std::vector<engine::Port*> taps;
  taps.reserve(ports.size());
  for (engine::Port* port : ports) taps.push_back(&taps_.emplace_back(port));
  return taps;
}

bool HostAgent::offer(path::Plane plane, const wire::Frame& frame, Instant now) {
  if (taps_[plane].waiting.full()) poll(now);
  if (taps_[plane].waiting.full()) return false;
  taps_[plane].waiting.push(frame);
  due_ = kLongAgo;
  return true;
}

}  // namespace mrc::serve
