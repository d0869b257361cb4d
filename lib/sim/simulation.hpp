#pragma once

#include <nlohmann/json_fwd.hpp>

#include <deque>
#include <memory>
#include <optional>
#include <queue>
#include <utility>
#include <vector>

#include "mapper/survey.hpp"
#include "sim/ev_watch.hpp"
#include "sim/flow.hpp"

namespace mrc::sim {

// A scenario in virtual time. The same seed gives the same result.
class Simulation final : fabric::Network::Edge {
 public:
  explicit Simulation(const Scenario& scenario);

  void run();
  nlohmann::ordered_json result();
  control::Survey survey();

 private:
  // Flows start here, after the hosts have seen their links.
  static constexpr Instant kOrigin{1s};

  struct Seat {
    std::unique_ptr<SimulatedHost> host;  // only where one has something to do
    Instant wakes = kNever;
  };
  using Alarm = std::pair<Instant, uint32_t>;

  void on_arrival(fabric::Node host, const wire::Frame& frame, Instant now) override;
  void on_link_change(fabric::Node host, bool up, Instant now) override;
  void on_lost_to_dead_link(const wire::Frame& frame, Instant now) override {
    watch_.on_lost(frame, now);
  }

  void seat_hosts();
  void start_probing(uint32_t number);
  void wake(uint32_t host, Instant time);
  void run_host(uint32_t number, Instant now);
  void drive(size_t flow, Instant now);
  void note_loads();

  nlohmann::ordered_json describe_flows();
  nlohmann::ordered_json describe_links() const;
  nlohmann::ordered_json describe_hosts() const;

  const Scenario& scenario_;
  HeapFrames pool_;
  Stage stage_;
  fabric::Network network_;
  EvWatch watch_;
  SimulatedHost::Tap tap_;
  std::vector<Seat> seats_;
  std::deque<Flow> flows_;
  std::vector<std::optional<size_t>> fed_flows_;  // in a ring, each flow's next
  std::priority_queue<Alarm, std::vector<Alarm>, std::greater<>> alarms_;
  size_t flows_finished_ = 0;
  std::vector<uint64_t> packets_at_half_time_;  // by link
};

}  // namespace mrc::sim
