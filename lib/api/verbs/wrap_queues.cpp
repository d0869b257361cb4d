// Wrappers of the libibverbs calls for CQs, completion channels, QPs and SRQs. Posting and polling
// need no wrappers: they are inline in verbs.h, and reach this library through the context's
// operations.
#include "api/verbs/operations.hpp"
#include "api/verbs/real_library.hpp"
#include "objects/boundary.hpp"

using namespace mrc::api;

namespace {

template <typename Object>
bool is_ours(const Object* object) {
  return Context::owner_of(object->context) != nullptr;
}

}  // namespace

MRC_EXPORT ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  Context* ours = Context::owner_of(context);
  if (ours == nullptr) return MRC_REAL(ibv_create_comp_channel)(context);
  return or_null(__func__, [&] { return new CompletionChannel(*ours); });
}

MRC_EXPORT int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  if (!is_ours(channel)) return MRC_REAL(ibv_destroy_comp_channel)(channel);
  return or_errno(__func__,
                  [&] { CompletionChannel::destroy(static_cast<CompletionChannel&>(*channel)); });
}

MRC_EXPORT int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** cq_context) {
  if (!is_ours(channel)) return MRC_REAL(ibv_get_cq_event)(channel, cq, cq_context);
  Cq* notified = nullptr;
  if (static_cast<CompletionChannel*>(channel)->next_event(notified) != 0) return -1;
  *cq = notified->plain();
  *cq_context = notified->cq_context;
  return 0;
}

MRC_EXPORT ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context,
                                 ibv_comp_channel* channel, int comp_vector) {
  Context* ours = Context::owner_of(context);
  if (ours == nullptr)
    return MRC_REAL(ibv_create_cq)(context, cqe, cq_context, channel, comp_vector);
  return or_null(__func__, [&] {
    return Cq::create(*ours, {cqe, cq_context, CompletionChannel::from(channel), comp_vector})
        ->plain();
  });
}

MRC_EXPORT int ibv_resize_cq(ibv_cq* cq, int cqe) {
  if (!is_ours(cq)) return MRC_REAL(ibv_resize_cq)(cq, cqe);
  return or_errno(__func__, [&] { Cq::from(cq).resize(cqe); });
}

MRC_EXPORT int ibv_destroy_cq(ibv_cq* cq) {
  if (!is_ours(cq)) return MRC_REAL(ibv_destroy_cq)(cq);
  return or_errno(__func__, [&] { Cq::destroy(Cq::from(cq)); });
}

MRC_EXPORT ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  if (!is_ours(pd)) return MRC_REAL(ibv_create_qp)(pd, qp_init_attr);
  return or_null(__func__, [&] {
    return &mrc::verbs::create_qp(pd, required(qp_init_attr, "qp_init_attr"), std::nullopt)
                ->qp_base;
  });
}

MRC_EXPORT int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  if (!is_ours(qp)) return MRC_REAL(ibv_modify_qp)(qp, attr, attr_mask);
  return or_errno(__func__, [&] { Qp::from(qp).modify({attr, static_cast<unsigned>(attr_mask)}); });
}

MRC_EXPORT int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask,
                            ibv_qp_init_attr* init_attr) {
  if (!is_ours(qp)) return MRC_REAL(ibv_query_qp)(qp, attr, attr_mask, init_attr);
  return or_errno(__func__, [&] { mrc::verbs::query_qp(Qp::from(qp), attr, init_attr); });
}

MRC_EXPORT ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* qp) {
  if (!is_ours(qp)) return MRC_REAL(ibv_qp_to_qp_ex)(qp);
  return Qp::from(qp).request().operations ? &Qp::from(qp) : nullptr;
}

// Only the end of a message is placed in order. This call cannot express that, so it returns 0.
MRC_EXPORT int ibv_query_qp_data_in_order(ibv_qp* qp, ibv_wr_opcode op, uint32_t flags) {
  return is_ours(qp) ? 0 : MRC_REAL(ibv_query_qp_data_in_order)(qp, op, flags);
}

MRC_EXPORT int ibv_destroy_qp(ibv_qp* qp) {
  if (!is_ours(qp)) return MRC_REAL(ibv_destroy_qp)(qp);
  return or_errno(__func__, [&] { Qp::destroy(Qp::from(qp)); });
}

MRC_EXPORT ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* srq_init_attr) {
  if (!is_ours(pd)) return MRC_REAL(ibv_create_srq)(pd, srq_init_attr);
  return or_null(__func__, [&]() -> ibv_srq* {
    const ibv_srq_init_attr& init = required(srq_init_attr, "srq_init_attr");
    return Srq::create(Pd::from(pd), init.attr, init.srq_context);
  });
}

MRC_EXPORT int ibv_modify_srq(ibv_srq* srq, ibv_srq_attr* srq_attr, int srq_attr_mask) {
  if (!is_ours(srq)) return MRC_REAL(ibv_modify_srq)(srq, srq_attr, srq_attr_mask);
  return or_errno(__func__, [&] {
    Srq::from(srq).modify(required(srq_attr, "srq_attr"), static_cast<unsigned>(srq_attr_mask));
  });
}

MRC_EXPORT int ibv_query_srq(ibv_srq* srq, ibv_srq_attr* srq_attr) {
  if (!is_ours(srq)) return MRC_REAL(ibv_query_srq)(srq, srq_attr);
  return or_errno(__func__, [&] { required(srq_attr, "srq_attr") = Srq::from(srq).attributes(); });
}

MRC_EXPORT int ibv_destroy_srq(ibv_srq* srq) {
  if (!is_ours(srq)) return MRC_REAL(ibv_destroy_srq)(srq);
  return or_errno(__func__, [&] { Srq::destroy(Srq::from(srq)); });
}
