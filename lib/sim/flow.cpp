#include "sim/flow.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

namespace mrc::sim {
namespace {

constexpr transport::DomainId kOnlyDomain{1};

transport::QueuePair::Setup qp_setup(SimulatedHost& host, size_t sends, size_t receives,
                                     Progress& progress, size_t flow) {
  return {kOnlyDomain,
          {static_cast<uint32_t>(sends), static_cast<uint32_t>(receives), 1, 0, 0},
          true,
          transport::Ordering::kMrc,
          &host.completions(),
          &host.completions(),
          [&progress, flow](const transport::QueuePair::Failure& why) {
            progress.on_failed(flow, why.cause);
          }};
}

}  // namespace

SharedFlowState::SharedFlowState(const Scenario& scenario, TargetMemory::Check check)
    : memory(scenario.flows.size(), std::move(check)),
      noise(FlowPlan::kMessage + kWindows),
      progress(scenario) {
  Random random(scenario.seed);
  for (uint8_t& byte : noise) byte = static_cast<uint8_t>(random.next());
}

Flow::Flow(const Scenario& scenario, size_t number, SharedFlowState& flow_state,
           SimulatedHost& sender, SimulatedHost& receiver)
    : plan_(scenario.flows[number]),
      number_(number),
      flow_state_(flow_state),
      source_(sender.memory(),
              {kOnlyDomain, flow_state.noise.data(), flow_state.noise.size(), 0, 0}),
      target_(receiver.memory(), {kOnlyDomain, flow_state.memory.range_of(number),
                                  std::min(plan_.size.value_or(FlowPlan::kEndlessSize),
                                           flow_state.memory.range_size()),
                                  0, IBV_ACCESS_REMOTE_WRITE}),
      sending_(sender.engine(), qp_setup(sender, plan_.depth(), 0, flow_state.progress, number)),
      receiving_(receiver.engine(),
                 qp_setup(receiver, 0, plan_.depth(), flow_state.progress, number)) {
  connect(sending_, receiver, receiving_, scenario);
  connect(receiving_, sender, sending_, scenario);
  for (size_t i = 0; plan_.fed_by && i < plan_.depth(); ++i) post_receive({});
}

void Flow::connect(engine::ScheduledQp& qp, const SimulatedHost& peer,
                   const engine::ScheduledQp& peer_qp, const Scenario& scenario) const {
  ibv_qp_attr verbs{};
  verbs.path_mtu = IBV_MTU_4096;
  verbs.dest_qp_num = peer_qp.protocol().number();
  verbs.rq_psn = verbs.sq_psn = static_cast<uint32_t>(mix(number_));
  verbs.ah_attr.is_global = 1;
  verbs.ah_attr.grh.dgid = std::bit_cast<ibv_gid>(peer.address());
  mrc_qp_attr mrc{};
  mrc.mpr = {scenario.mpr, scenario.mpr};
  const auto move_to = [&](ibv_qp_state state, unsigned mask, unsigned mrc_mask) {
    verbs.qp_state = state;
    qp.modify({&verbs, IBV_QP_STATE | mask, &mrc, mrc_mask});
  };
  move_to(IBV_QPS_INIT, 0, MRC_QP_MPR | MRC_QP_MPR_DEST);
  move_to(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN, 0);
  if (&qp == &sending_) move_to(IBV_QPS_RTS, IBV_QP_SQ_PSN, 0);
}

const uint8_t* Flow::content_at(uint64_t offset) const {
  return &flow_state_
              .noise[mix(mix(number_) + offset / FlowPlan::kMessage) % SharedFlowState::kWindows +
                     offset % FlowPlan::kMessage];
}

void Flow::post(uint64_t available, Instant now) {
  if (flow_state_.progress.has_ended(number_) || flow_state_.now < plan_.start) return;
  while (const uint64_t length = plan_.next_write(posted_, completed_, outstanding_, available)) {
    ibv_sge piece{static_cast<uint64_t>(content_at(posted_) - flow_state_.noise.data()),
                  static_cast<uint32_t>(length), source_.key()};
    ibv_send_wr write{};
    write.wr_id = number_;
    write.sg_list = &piece;
    write.num_sge = 1;
    write.opcode = plan_.fed_by ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
    write.wr.rdma = {posted_, target_.key()};
    if (sending_.post_all({&write, 1}, now) != 0) return;
    posted_ += length;
    ++outstanding_;
  }
}

void Flow::post_receive(Instant now) {
  ibv_recv_wr receive{};
  receive.wr_id = number_;
  receiving_.post_receive(receive, now);
}

void Flow::on_completion(const ibv_wc& completion, Instant now) {
  // The QP has already reported the cause of the failure.
  if (completion.status != IBV_WC_SUCCESS) return;
  if (completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
    received_in_order_ += completion.byte_len;
    return post_receive(now);
  }
  --outstanding_;
  completed_ += completion.byte_len;
  if (completed_ == plan_.size) flow_state_.progress.on_finished(number_, flow_state_.now);
}

void Flow::on_placed(uint64_t address, std::span<const uint8_t> bytes) {
  const bool is_right = address % FlowPlan::kMessage + bytes.size() <= FlowPlan::kMessage &&
                        std::memcmp(bytes.data(), content_at(address), bytes.size()) == 0;
  wrong_packets_ += is_right ? 0 : 1;
  flow_state_.progress.on_delivered(number_, bytes.size(), flow_state_.now);
}

}  // namespace mrc::sim
