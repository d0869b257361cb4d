#include "api/loop.hpp"

#include <cstring>

namespace mrc::test {
namespace {

ibv_cq* make_cq(ibv_context* verbs, ibv_comp_channel* events, uint32_t entries, void* owner) {
  ibv_cq_init_attr_ex init{entries, owner, events, 0, IBV_WC_STANDARD_FLAGS};
  return ibv_cq_ex_to_cq(ibv_create_cq_ex(verbs, &init));
}

ibv_qp* make_qp(ibv_pd* pd, ibv_cq* cq) {
  ibv_qp_init_attr_ex init{
      nullptr,   cq, cq, nullptr, {Loopback::kDepth, Loopback::kDepth, 2, 1, Loopback::kInline},
      IBV_QPT_RC};
  init.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  init.pd = pd;
  init.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
  return ibv_create_qp_ex(pd->context, &init);
}

}  // namespace

Loopback::Loopback(ibv_comp_channel* events, uint32_t cq_entries)
    : cq(own(make_cq(verbs.get(), events, cq_entries, this), ibv_destroy_cq)),
      qp(own(make_qp(pd.get(), cq.get()), ibv_destroy_qp)) {
  connect();
}

void Loopback::connect() const {
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    REQUIRE(move_to(state) == 0);
  }
}

int Loopback::move_to(ibv_qp_state state) const {
  ibv_qp_attr attr = attributes(state, qp->qp_num);
  const int mask =
      state == IBV_QPS_RTR ? kRtrMask : IBV_QP_STATE | (state == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0);
  return ibv_modify_qp(qp.get(), &attr, mask);
}

int Loopback::post(ibv_send_wr request) const {
  ibv_send_wr* refused = nullptr;
  return ibv_post_send(qp.get(), &request, &refused);
}

int Loopback::post_receive(uint64_t id) const {
  ibv_recv_wr receive{id};
  ibv_recv_wr* refused = nullptr;
  return ibv_post_recv(qp.get(), &receive, &refused);
}

ibv_wc Loopback::next() const {
  ibv_wc completion;
  std::memset(&completion, 0xEE, sizeof completion);
  if (!eventually([&] { return ibv_poll_cq(cq.get(), 1, &completion) == 1; })) {
    completion.status = IBV_WC_GENERAL_ERR;
  }
  return completion;
}

}  // namespace mrc::test
