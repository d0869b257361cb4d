// A simulated flow: a pair of connected QPs, and the application that posts RDMA writes to them.
// Each payload is checked as it arrives and is never stored, so a simulation can move more data
// than the host has memory.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sim/host.hpp"
#include "sim/target_memory.hpp"

namespace mrc::sim {

// A time series of byte counts. Whenever there would be more than `most` intervals, neighbouring
// intervals are merged in pairs, so a long run takes no more memory.
class Series {
 public:
  explicit Series(Duration interval, size_t most) : interval_(interval), most_(most) {}

  void add(Duration time, uint64_t bytes) {
    extend_to(time);
    bytes_[static_cast<size_t>(time / interval_)] += bytes;
  }
  void extend_to(Duration time);
  Duration interval() const { return interval_; }
  const std::vector<uint64_t>& bytes() const { return bytes_; }

 private:
  Duration interval_;
  size_t most_;
  std::vector<uint64_t> bytes_;
};

// The state that all flows share. Each message's payload is a slice of `noise`, chosen by the flow
// and the message, so the receiver can tell what every byte should be.
struct SharedFlowState {
  // A flow's bytes are divided into messages of this size. No write spans two messages.
  static constexpr uint64_t kMessage = 1 << 20;
  // A message's slice starts at one of this many offsets in `noise`.
  static constexpr uint64_t kWindows = 1 << 16;

  SharedFlowState(const Scenario& scenario, TargetMemory::Check check);

  TargetMemory memory;
  std::vector<uint8_t> noise;
  Series goodput;
  // This is the virtual time since the start of the run.
  Duration now{};
};

// The wr_id of every work request of a flow is the flow's number.
class Flow : NonMovable {
 public:
  // With `has_own_series`, the flow records its own goodput as well as adding to the shared series.
  Flow(const Scenario& scenario, size_t number, SharedFlowState& flow_state, SimulatedHost& sender,
       SimulatedHost& receiver, bool has_own_series);
  // Returns the most completions that a flow can have waiting at one end.
  static size_t depth(const FlowPlan& plan) { return plan.posted / SharedFlowState::kMessage + 2; }

  // Posts as many writes as the flow's FlowPlan allows. In a ring all-reduce, a flow passes on what
  // the previous flow in the ring has delivered, and `available` is that flow's
  // received_in_order(). Other flows ignore `available`.
  void post(uint64_t available, Instant now);
  void on_completion(const ibv_wc& completion, Instant now);
  // Checks a payload that arrived. `address` is the payload's offset within the flow's bytes.
  void on_placed(uint64_t address, std::span<const uint8_t> bytes);

  const FlowPlan& plan() const { return plan_; }
  // Returns the bytes whose immediates have completed at the receiver. Only a ring all-reduce sends
  // immediates. bytes_placed() counts every byte that has arrived, in any order.
  uint64_t received_in_order() const { return received_in_order_; }
  uint64_t bytes_placed() const { return placed_; }
  bool ended() const { return finished_at_ || failure_ != nullptr; }
  const std::optional<Duration>& finished_at() const { return finished_at_; }
  // Returns why a QP of the flow failed, or null.
  const char* failure() const { return failure_; }
  // Whether every byte was correct and, if the flow has finished, was placed exactly once.
  bool data_is_right() const {
    return wrong_packets_ == 0 && (!finished_at_ || placed_ == plan_.size);
  }
  std::optional<Series>& series() { return series_; }

 private:
  const uint8_t* content_at(uint64_t offset) const;
  void connect(engine::ScheduledQp& qp, const SimulatedHost& peer,
               const engine::ScheduledQp& peer_qp, const Scenario& scenario) const;
  void post_receive(Instant now);

  const FlowPlan plan_;
  size_t number_;
  SharedFlowState& flow_state_;
  transport::MemoryRegion source_;
  transport::MemoryRegion target_;
  engine::ScheduledQp sending_;
  engine::ScheduledQp receiving_;
  std::optional<Series> series_;
  uint64_t posted_ = 0;
  uint64_t completed_ = 0;
  size_t outstanding_ = 0;
  uint64_t received_in_order_ = 0;
  uint64_t placed_ = 0;
  uint64_t wrong_packets_ = 0;
  std::optional<Duration> finished_at_;
  const char* failure_ = nullptr;
};

}  // namespace mrc::sim
