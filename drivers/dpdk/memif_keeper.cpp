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

bool MemifKeeper::maintain(Instant now) {
  if (!gate_.closed()) return true;
  bool any_down = false;
  uint64_t frames = 0;
  for (Kept& kept : ports_) {
    kept.port->refresh_link();
    any_down |= !kept.port->link_up();
    frames += kept.port->frames_received();
  }
  const bool silent = std::exchange(frames_seen_, frames) == frames;
  const bool peer_gone = (silent || any_down) && !peer_present_();
  const bool connecting = any_down && !peer_gone;
  for (Kept& kept : ports_) {
    const bool up = kept.port->link_up();
    // A client never reconnects by itself.
    if (kept.is_client && !up && (kept.was_up || !connecting)) kept.port->stop();
    if (up || !connecting) kept.unanswered = 0;
    if (kept.is_client && !up && connecting) reconnect(kept, now);
    kept.was_up = up;
  }
  // While frames come in the peer is alive, and its socket has nothing to say.
  if (!silent) listen_at_ = now + kSilenceBeforeListening;
  if (any_down || peer_gone || now >= listen_at_) {
    gate_.open();
    listen_at_ = now + kSilenceBeforeListening;
  }
  return connecting;
}

void MemifKeeper::reconnect(Kept& kept, Instant now) {
  if (kept.unanswered > 0) {
    if (now < kept.retry_at || kept.unanswered == kMostUnanswered) return;
    kept.port->stop();
  }
  kept.unanswered = kept.port->start() == 0 ? kept.unanswered + 1 : 0;
  kept.retry_at = now + kHandshakeTime;
}

}  // namespace mrc::dpdk
