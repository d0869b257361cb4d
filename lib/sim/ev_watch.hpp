// Measures how a simulated QP reacts to a dead link: how long the QP goes on using an entropy value
// (EV, the header bits that select a path) that loses its data, and when the QP returns to that EV.
// The measurement looks only at frames on the wire, so it does not depend on the QP's own
// bookkeeping.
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

class EvWatch {
 public:
  // The use of one EV by one QP, from its first lost packet on. A pause is more than 200 us without
  // a data packet on the EV, and is taken to mean that the QP had given the EV up.
  struct History {
    Instant first_loss;            // The first lost packet was sent at this time.
    Instant last_use;              // This is the last use of the EV before the first pause.
    std::vector<Instant> returns;  // The QP used the EV again after a pause at these times.
    // This is the most recent use of all, from which the next pause is measured.
    Instant latest_use;
  };
  // A key is the sender's address, the destination QP number, and the EV's flow label and UDP
  // source port as one number.
  using Key = std::tuple<std::array<uint8_t, 16>, uint32_t, uint32_t>;

  // Call this for each frame that a dead link loses. Here and in on_sent(), a frame is ignored
  // unless it is a write packet with a timestamp, from which this function works out when the
  // packet was sent.
  void on_lost(const wire::Frame& frame, Instant now) {
    wire::Packet packet;
    if (!is_data(frame, packet)) return;
    const auto ticks = static_cast<uint16_t>(
        (now.time_since_epoch().count() >> wire::Tseth::kTickShift) - packet.tseth->echo());
    const Instant sent = now - Duration(int64_t{ticks} << wire::Tseth::kTickShift);
    histories_.try_emplace(key_of(packet), History{sent, sent, {}, sent});
  }

  // Call this for each frame that a host sends.
  void on_sent(const wire::Frame& frame, Instant now) {
    constexpr Duration kPause = 200us;
    wire::Packet packet;
    if (histories_.empty() || !is_data(frame, packet)) return;
    const auto found = histories_.find(key_of(packet));
    if (found == histories_.end()) return;
    History& history = found->second;
    if (now - std::exchange(history.latest_use, now) > kPause) history.returns.push_back(now);
    if (history.returns.empty()) history.last_use = now;
  }

  const std::map<Key, History>& histories() const { return histories_; }

 private:
  static bool is_data(const wire::Frame& frame, wire::Packet& packet) {
    return wire::parse(frame.bytes(), {}, packet) == wire::ParseResult::kOk &&
           packet.reth != nullptr && packet.tseth != nullptr;
  }
  static Key key_of(const wire::Packet& packet) {
    return {packet.source().bytes, packet.bth->destination_qp.get(),
            packet.entropy().joined(wire::EntropyOrder::kLabelHigh)};
  }

  std::map<Key, History> histories_;
};

}  // namespace mrc::sim
