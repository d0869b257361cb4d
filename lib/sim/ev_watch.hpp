#pragma once

#include <array>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "base/time.hpp"
#include "wire/frame.hpp"
#include "wire/packet.hpp"

namespace mrc::sim {

// Sees from the wire alone how long a QP goes on using an EV that loses its data on a dead link,
// and when it comes back to it.
class EvWatch {
 public:
  struct Story {
    Instant first_loss;  // when that packet was sent
    Instant last_use;    // before the first pause
    std::vector<Instant> returns;
    Instant latest_use;
  };
  // The sender's address, the peer's QP and the EV.
  using Key = std::tuple<std::array<uint8_t, 16>, uint32_t, uint32_t>;

  void on_lost(const wire::Frame& frame, Instant now) {
    wire::Packet packet;
    if (!is_data(frame, packet)) return;
    const auto ticks = static_cast<uint16_t>(
        (now.time_since_epoch().count() >> wire::Tseth::kTickShift) - packet.tseth->echo());
    const Instant sent = now - Duration(int64_t{ticks} << wire::Tseth::kTickShift);
    stories_.try_emplace(key_of(packet), Story{sent, sent, {}, sent});
  }

  void on_sent(const wire::Frame& frame, Instant now) {
    constexpr Duration kPause = 200us;
    wire::Packet packet;
    if (stories_.empty() || !is_data(frame, packet)) return;
    const auto found = stories_.find(key_of(packet));
    if (found == stories_.end()) return;
    Story& story = found->second;
    if (now - std::exchange(story.latest_use, now) > kPause) story.returns.push_back(now);
    if (story.returns.empty()) story.last_use = now;
  }

  const std::map<Key, Story>& stories() const { return stories_; }

 private:
  static bool is_data(const wire::Frame& frame, wire::Packet& packet) {
    return wire::parse(frame.bytes(), {}, packet) == wire::ParseResult::kOk &&
           packet.reth != nullptr && packet.tseth != nullptr;
  }
  static Key key_of(const wire::Packet& packet) {
    return {packet.source().bytes, packet.bth->destination_qp.get(),
            packet.entropy().joined(wire::EntropyOrder::kLabelHigh)};
  }

  std::map<Key, Story> stories_;
};

}  // namespace mrc::sim
