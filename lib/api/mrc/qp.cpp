// The functions of mrc.h for queue pairs and their traffic hints.
#include <cstring>

#include "api/mrc/handles.hpp"

using namespace mrc;
using namespace mrc::api;

namespace {

mrc_qp_hint_attr changed_hint(mrc_qp_hint_attr hint, const mrc_qp_hint_attr& change, int mask) {
  if ((mask & MRC_QP_HINT_NUM_QPS_PER_PEER) != 0) hint.num_qps_per_peer = change.num_qps_per_peer;
  if ((mask & MRC_QP_HINT_NUM_SEND_PEERS) != 0) hint.num_send_peers = change.num_send_peers;
  if ((mask & MRC_QP_HINT_NUM_REMOTE_RECV_PEERS) != 0)
    hint.num_remote_recv_peers = change.num_remote_recv_peers;
  if ((mask & MRC_QP_HINT_VENDOR_CFG) != 0)
    std::memcpy(hint.vendor_cfg, change.vendor_cfg, sizeof hint.vendor_cfg);
  return hint;
}

}  // namespace

MRC_EXPORT mrc_qp_hint* mrc_create_qp_hint(mrc_context* context, mrc_qp_hint_init_attr* init_attr) {
  return or_null(__func__, [&] {
    return handle(new Hint(required(context, "context"), required(init_attr, "init_attr").attr));
  });
}

MRC_EXPORT int mrc_query_qp_hint(mrc_qp_hint* hint, mrc_qp_hint_attr* attr, int /*attr_mask*/) {
  return or_minus_one(__func__, [&] {
    const auto held = object(hint).owner.device().lock_for_query();
    required(attr, "attr") = object(hint).attributes;
  });
}

MRC_EXPORT int mrc_modify_qp_hint(mrc_qp_hint* hint, mrc_qp_hint_attr* attr, int attr_mask) {
  return or_minus_one(__func__, [&] {
    const auto held = object(hint).owner.device().lock_for_query();
    object(hint).attributes =
        changed_hint(object(hint).attributes, required(attr, "attr"), attr_mask);
  });
}

MRC_EXPORT int mrc_destroy_qp_hint(mrc_qp_hint* hint) {
  return or_minus_one(__func__, [&] {
    object(hint).dependents.require_none("the hint");
    delete &object(hint);
  });
}

MRC_EXPORT mrc_qp* mrc_create_qp(mrc_context* context, mrc_qp_init_attr* init_attr) {
  return or_null(__func__, [&] {
    const mrc_qp_init_attr& init = required(init_attr, "init_attr");
    check_limit("protocol_version", init.protocol_version, MRC_PROTOCOL_VERSION_0,
                MRC_PROTOCOL_VERSION_1);
    return handle(Qp::create(required(context, "context"),
                             {Pd::from(init.pd), object(init.send_cq), object(init.recv_cq),
                              init.cap, init.sq_sig_all != 0, init.send_ops_flags, init.qp_context,
                              mrc::transport::Ordering::kMrc}));
  });
}

MRC_EXPORT int mrc_destroy_qp(mrc_qp* qp) {
  return or_errno(__func__, [&] { Qp::destroy(object(qp)); });
}

MRC_EXPORT int mrc_get_qpn(mrc_qp* qp, uint32_t* qpn) {
  return or_minus_one(__func__, [&] { required(qpn, "qpn") = object(qp).qp_base.qp_num; });
}

MRC_EXPORT int mrc_modify_qp(mrc_qp* qp, ibv_qp_attr* vattr, int vattr_mask, mrc_qp_attr* mrc_attr,
                             int mrc_attr_mask) {
  return or_errno(__func__, [&] {
    object(qp).modify(
        {vattr, static_cast<unsigned>(vattr_mask), mrc_attr, static_cast<unsigned>(mrc_attr_mask)});
  });
}

MRC_EXPORT int mrc_query_qp(mrc_qp* qp, ibv_qp_attr* vattr, int /*vattr_mask*/,
                            mrc_qp_attr* mrc_attr, int /*mrc_attr_mask*/,
                            mrc_qp_init_attr* init_attr) {
  return or_errno(__func__, [&] {
    const mrc::transport::QpAttributes attributes = object(qp).attributes();
    if (vattr != nullptr) *vattr = attributes.verbs;
    if (mrc_attr != nullptr) *mrc_attr = attributes.mrc;
    if (init_attr == nullptr) return;
    const Qp::Request& request = object(qp).request();
    *init_attr = {request.user_context, handle(&request.send_cq),   handle(&request.receive_cq),
                  request.limits,       request.signal_all ? 1 : 0, &request.domain,
                  *request.operations,  MRC_PROTOCOL_VERSION_1};
  });
}

MRC_EXPORT int mrc_post_send(mrc_qp* qp, ibv_send_wr* wr, ibv_send_wr** bad_wr) {
  return Qp::post_send(qp != nullptr ? &object(qp).qp_base : nullptr, wr, bad_wr);
}

MRC_EXPORT int mrc_post_recv(mrc_qp* qp, ibv_recv_wr* wr, ibv_recv_wr** bad_wr) {
  return Qp::post_receive(qp != nullptr ? &object(qp).qp_base : nullptr, wr, bad_wr);
}
