#include "edge_cases/pair.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>

namespace mrc::edge {
namespace {

void need(int error, const char* call) {
  if (error != 0) throw std::system_error(error, std::generic_category(), call);
}

template <typename T>
Owned<T> own(T* object, int (*destroy)(T*)) {
  need(object == nullptr ? errno : 0, "creating an object");
  return {object, destroy};
}

std::string name_of(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_SUCCESS: return "SUCCESS";
    case IBV_WC_LOC_LEN_ERR: return "LOC_LEN_ERR";
    case IBV_WC_LOC_QP_OP_ERR: return "LOC_QP_OP_ERR";
    case IBV_WC_LOC_PROT_ERR: return "LOC_PROT_ERR";
    case IBV_WC_WR_FLUSH_ERR: return "WR_FLUSH_ERR";
    case IBV_WC_REM_INV_REQ_ERR: return "REM_INV_REQ_ERR";
    case IBV_WC_REM_ACCESS_ERR: return "REM_ACCESS_ERR";
    case IBV_WC_REM_OP_ERR: return "REM_OP_ERR";
    case IBV_WC_RETRY_EXC_ERR: return "RETRY_EXC_ERR";
    case IBV_WC_RNR_RETRY_EXC_ERR: return "RNR_RETRY_EXC_ERR";
    default: return fmt::format("status {}", static_cast<int>(status));
  }
}

const char* state_of(const End& end) {
  constexpr std::array kNames{"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
  ibv_qp_attr attr{};
  ibv_qp_init_attr init{};
  need(ibv_query_qp(end.qp.get(), &attr, IBV_QP_STATE, &init), "ibv_query_qp");
  return kNames.at(attr.qp_state);
}

}  // namespace

End::End(const Port& port, const Setup& given)
    : setup(given),
      memory(2 * kRegionSize / sizeof(uint64_t)),
      pd(own(ibv_alloc_pd(port.context), ibv_dealloc_pd)),
      region(own(ibv_reg_mr_iova2(pd.get(), memory.data(), kRegionSize,
                                  reinterpret_cast<uintptr_t>(memory.data()), setup.region_access),
                 ibv_dereg_mr)),
      cq(own(ibv_create_cq(port.context, 64, nullptr, nullptr, 0), ibv_destroy_cq)) {
  ibv_srq_init_attr shared{nullptr, {kDepth, 1}};
  if (setup.has_srq) srq = own(ibv_create_srq(pd.get(), &shared), ibv_destroy_srq);
  ibv_qp_init_attr init{nullptr,   cq.get(), cq.get(), srq.get(), {kDepth, kDepth, 1, 1, 16},
                        setup.type};
  qp = own(ibv_create_qp(pd.get(), &init), ibv_destroy_qp);
}

void End::move_to(ibv_qp_state state) const {
  ibv_qp_attr attr{.qp_state = state};
  need(ibv_modify_qp(qp.get(), &attr, IBV_QP_STATE), "ibv_modify_qp");
}

void End::connect(const Port& port, const End& peer) {
  ibv_qp_attr attr{.path_mtu = IBV_MTU_1024,
                   .qkey = kQKey,
                   .dest_qp_num = peer.qp->qp_num,
                   .qp_access_flags = setup.qp_access,
                   .max_rd_atomic = setup.read_depth,
                   .max_dest_rd_atomic = setup.read_depth,
                   .min_rnr_timer = 1,
                   .port_num = 1,
                   .timeout = 16,
                   .retry_cnt = 2};
  attr.ah_attr = {.grh = {.sgid_index = static_cast<uint8_t>(port.gid_index), .hop_limit = 1},
                  .is_global = 1,
                  .port_num = 1};
  need(ibv_query_gid(port.context, 1, port.gid_index, &attr.ah_attr.grh.dgid), "ibv_query_gid");
  const bool is_rc = setup.type == IBV_QPT_RC;
  if (!is_rc) ah = own(ibv_create_ah(pd.get(), &attr.ah_attr), ibv_destroy_ah);

  const std::array<int, 3> masks{
      IBV_QP_PKEY_INDEX | IBV_QP_PORT | (is_rc ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY),
      is_rc ? IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                  IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER
            : 0,
      IBV_QP_SQ_PSN |
          (is_rc ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC
                 : 0)};
  for (int state = IBV_QPS_INIT; state <= std::min<int>(setup.state, IBV_QPS_RTS); ++state) {
    attr.qp_state = static_cast<ibv_qp_state>(state);
    need(ibv_modify_qp(qp.get(), &attr, IBV_QP_STATE | masks.at(state - 1)), "ibv_modify_qp");
  }
  if (setup.state == IBV_QPS_ERR) move_to(IBV_QPS_ERR);
}

Pair::Pair(const Port& port, const Setup& of_requester, const Setup& of_responder)
    : requester(port, of_requester), responder(port, of_responder), port_(port) {
  requester.connect(port, responder);
  responder.connect(port, requester);
}

ibv_send_wr Pair::request(ibv_wr_opcode opcode) {
  ibv_send_wr made{0, nullptr, &local, 1, opcode, IBV_SEND_SIGNALED};
  const uint64_t address = responder.element(8).addr;
  if (requester.setup.type == IBV_QPT_UD) {
    made.wr.ud = {requester.ah.get(), responder.qp->qp_num, kQKey};
  } else if (opcode > IBV_WR_RDMA_READ) {
    made.wr.atomic = {address, 1, 2, responder.region->rkey};
  } else {
    made.wr.rdma = {address, responder.region->rkey};
  }
  return made;
}

// Providers differ in the sign and the value of their errors, so only the refusal is recorded.
void Pair::post(ibv_send_wr request) {
  ibv_send_wr* refused = nullptr;
  if (ibv_post_send(requester.qp.get(), &request, &refused) == 0) {
    ++posted_;
  } else {
    refusals_ += "; a send is refused";
  }
}

void Pair::post_receive(ibv_sge element) {
  ibv_recv_wr request{0, nullptr, &element, 1};
  ibv_recv_wr* refused = nullptr;
  const int error = responder.srq ? ibv_post_srq_recv(responder.srq.get(), &request, &refused)
                                  : ibv_post_recv(responder.qp.get(), &request, &refused);
  if (error != 0) refusals_ += "; a receive is refused";
}

std::string Pair::outcome() {
  using Clock = std::chrono::steady_clock;
  std::string sends;
  std::string receives;
  size_t completed = 0;
  const auto poll = [](const End& end, std::string& statuses) {
    ibv_wc completion{};
    if (ibv_poll_cq(end.cq.get(), 1, &completion) != 1) return 0;
    statuses += " " + name_of(completion.status);
    return 1;
  };
  for (auto end = Clock::now() + std::chrono::seconds(8); Clock::now() < end;) {
    completed += poll(requester, sends);
    poll(responder, receives);
    if (completed >= posted_) end = std::min(end, Clock::now() + port_.settling);
  }
  return fmt::format("sends{}; receives{}; states {} {}{}", sends.empty() ? " none" : sends,
                     receives.empty() ? " none" : receives, state_of(requester),
                     state_of(responder), refusals_);
}

}  // namespace mrc::edge
