#include "dpdk/memif_keeper.hpp"

#include <utility>

namespace mrc::dpdk {
namespace {

constexpr Duration kHandshakeTime = 500ms;
constexpr Duration kSilenceBeforeListening = 100ms;
// The server's backlog holds two connections. A third would block until the server runs again.
constexpr unsigned kMostUnanswered = 2;

}  // namespace

void MemifKeeper::add(VirtualPort& port, const config::PortConfig& config) {
  ports_.push_back({&port, is_memif_client(config)});
}

bool MemifKeeper::maintain(Instant now, const std::function<void()>& stop_engines) {
  if (!gate_.closed()) return true;
  bool any_down = false;
  uint64_t frames = 0;
  for (PortState& state : ports_) {
    state.port->refresh_link();
    any_down |= !state.port->link_up();
    frames += state.port->frames_received();
  }
  const bool silent = std::exchange(frames_seen_, frames) == frames;
  const bool peer_gone = (silent || any_down) && !expects_peers_;
  const bool connecting = any_down && !peer_gone;
  // While frames arrive the peer is alive, so its control socket need not be served.
  if (!silent) listen_at_ = now + kSilenceBeforeListening;
  const bool must_listen = any_down || peer_gone || now >= listen_at_;
  if (must_listen) stop_engines();
  for (PortState& state : ports_) {
    const bool up = state.port->link_up();
    // A memif client never reconnects by itself.
    if (state.is_client && !up && (state.was_up || !connecting)) state.port->stop();
    if (up || !connecting) state.unanswered = 0;
    if (state.is_client && !up && connecting) reconnect(state, now);
    state.was_up = up;
  }
  if (must_listen) {
    gate_.open();
    listen_at_ = now + kSilenceBeforeListening;
  }
  return connecting;
}

void MemifKeeper::reconnect(PortState& state, Instant now) {
  if (state.unanswered > 0) {
    if (now < state.retry_at || state.unanswered == kMostUnanswered) return;
    state.port->stop();
  }
  state.unanswered = state.port->start() == 0 ? state.unanswered + 1 : 0;
  state.retry_at = now + kHandshakeTime;
}

}  // namespace mrc::dpdk
