// A simulated flow: a pair of connected QPs, and the application that posts RDMA writes to them.
// Each payload is checked as it arrives and is never stored, so a simulation can move more data
// than the host has memory.
#pragma once

#include <span>
#include <vector>

#include "sim/host.hpp"
#include "sim/progress.hpp"
#include "sim/target_memory.hpp"

namespace mrc::sim {

// The state that all flows share. Each message's payload is a slice of `noise`, a buffer of random
// bytes. The flow's number and the message's number choose the slice, so the receiver can tell what
// every byte should be.
struct SharedFlowState {
  // A message's slice starts at one of this many offsets in `noise`.
  static constexpr uint64_t kWindows = 1 << 16;

  // `check` is called with each payload that arrives, and should pass it to Flow::on_placed().
  SharedFlowState(const Scenario& scenario, TargetMemory::Check check);

  TargetMemory memory;
  std::vector<uint8_t> noise;
  Progress progress;
  // This is the virtual time since the start of the run. The simulation keeps it up to date.
  Duration now{};
};

// One flow, with its QPs at both hosts. The constructor connects the QPs. The wr_id of each work
// request is the flow's number, which is its index in Scenario::flows.
class Flow : NonMovable {
 public:
  Flow(const Scenario& scenario, size_t number, SharedFlowState& flow_state, SimulatedHost& sender,
       SimulatedHost& receiver);

  // Posts as many writes as the flow's FlowPlan allows. In a ring all-reduce, a flow passes on what
  // the previous flow in the ring has delivered, and `available` is that flow's
  // received_in_order(). Other flows ignore `available`.
  void post(uint64_t available, Instant now);
  // Takes a completion from either of the flow's QPs. The caller should then call post() again, on
  // this flow after a send completion, and on the next flow in the ring after an immediate.
  void on_completion(const ibv_wc& completion, Instant now);
  // Checks a payload that arrived. `address` is the payload's offset within the flow's bytes.
  void on_placed(uint64_t address, std::span<const uint8_t> bytes);

  const FlowPlan& plan() const { return plan_; }
  // Returns the bytes of the writes whose immediates have completed at the receiver. Only a ring
  // all-reduce sends immediates, so other flows return 0.
  uint64_t received_in_order() const { return received_in_order_; }
  bool data_is_right() const { return wrong_packets_ == 0; }

 private:
  // Returns the place in `noise` of the byte at this offset in the flow.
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
  // `posted_` and `completed_` count bytes, and `outstanding_` counts writes.
  uint64_t posted_ = 0;
  uint64_t completed_ = 0;
  size_t outstanding_ = 0;
  uint64_t received_in_order_ = 0;
  uint64_t wrong_packets_ = 0;
};

}  // namespace mrc::sim
