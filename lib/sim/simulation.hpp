// The simulator's event loop, which runs a Scenario in virtual time on one thread. Each host runs
// the production engine, and fabric::Network carries the frames. The same seed gives the same
// result. The Scenario must outlive the Simulation.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <queue>
#include <utility>
#include <vector>

#include "base/checked_json.hpp"
#include "mapper/survey.hpp"
#include "sim/ev_watch.hpp"
#include "sim/flow.hpp"

namespace mrc::sim {

// The base class, Edge, has the callbacks by which the network delivers frames to the hosts.
class Simulation final : fabric::Network::Edge {
 public:
  explicit Simulation(const Scenario& scenario);

  // Call this once. It returns when the scenario's duration is over, every flow is done or has
  // failed, or nothing more can happen. result() reports any failure.
  void run();
  // Call this after run(). It returns the document that `mrc sim --json` prints.
  OrderedJson result();
  // Returns the counts of all hosts' loop probes, from which `mrc map` locates faults. Call this
  // only after running a mapping_scenario().
  control::Survey survey();

 private:
  // The run starts at this virtual time, from which the scenario's times count. The hosts are
  // polled once before it, so that they have seen their links come up.
  static constexpr Instant kOrigin{1s};

  struct HostSlot {
    std::unique_ptr<SimulatedHost> host;  // This is null for a host that has nothing to do.
    // The host is next polled at this time. Its alarms for any other time are stale, and are
    // ignored.
    Instant wakes = kNever;
  };
  // An alarm is a time at which to poll a host, and that host's number.
  using Alarm = std::pair<Instant, uint32_t>;

  void on_arrival(fabric::Node host, const wire::Frame& frame, Instant now) override;
  void on_link_change(fabric::Node host, bool up, Instant now) override;
  void on_lost_to_dead_link(const wire::Frame& frame, Instant now) override {
    watch_.on_lost(frame, now);
  }

  void create_hosts();
  void start_probing(uint32_t number);
  // Schedules a poll of the host, unless an earlier poll is already scheduled.
  void wake(uint32_t host, Instant time);
  // Polls the host's engine, and passes the completions to their flows.
  void run_host(uint32_t number, Instant now);
  // Lets a flow post as many writes as it can.
  void drive(size_t flow, Instant now);
  // Records each link's count of data packets halfway through the scenario's duration, if it has
  // one, so that the result can show the loads without the start-up.
  void note_loads();

  OrderedJson describe_hosts() const;

  const Scenario& scenario_;
  HeapFrames pool_;
  SharedFlowState flow_state_;
  fabric::Network network_;
  EvWatch watch_;
  // This shows `watch_` the frames that hosts send. It is empty if no fault kills a link.
  SimulatedHost::Tap tap_;
  std::vector<HostSlot> slots_;
  std::deque<Flow> flows_;
  std::priority_queue<Alarm, std::vector<Alarm>, std::greater<>> alarms_;
  // note_loads() fills this in. The index is twice a cable's number, plus 1 for the downward
  // direction.
  std::vector<uint64_t> packets_at_half_time_;
};

}  // namespace mrc::sim
