#include "api/verbs/operations.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

#include "api/verbs/identity.hpp"
#include "objects/boundary.hpp"

namespace mrc::verbs {
namespace {

using namespace api;

template <typename Attributes>
void copy_out(const Attributes& known, Attributes* out, size_t size) {
  std::memset(&required(out, "attr"), 0, size);
  std::memcpy(out, &known, std::min(size, sizeof known));
}

int query_device(ibv_context* /*context*/, const ibv_query_device_ex_input* /*input*/,
                 ibv_device_attr_ex* out, size_t size) {
  return or_errno("ibv_query_device", [&] {
    ibv_device_attr_ex attributes{};
    attributes.orig_attr = device_attributes();
    attributes.device_cap_flags_ex = attributes.orig_attr.device_cap_flags;
    attributes.phys_port_cnt_ex = attributes.orig_attr.phys_port_cnt;
    copy_out(attributes, out, size);
  });
}

Cq& our_cq(ibv_cq* cq, const char* name) {
  if (Context::owner_of(required(cq, name).context) == nullptr) {
    throw Error(EINVAL, "{} belongs to another device", name);
  }
  return Cq::from(cq);
}

void refuse_others(const char* field, uint64_t given, uint64_t known) {
  if ((given & ~known) != 0) {
    throw Error(EOPNOTSUPP, "{} has {:#x}, which this device does not support", field,
                given & ~known);
  }
}

ibv_cq_ex* create_extended_cq(ibv_context* context, ibv_cq_init_attr_ex* attributes) {
  return or_null("ibv_create_cq_ex", [&]() -> ibv_cq_ex* {
    const ibv_cq_init_attr_ex& init = required(attributes, "cq_attr");
    refuse_others("wc_flags", init.wc_flags, CqReader::kFields);
    refuse_others("comp_mask", init.comp_mask, IBV_CQ_INIT_ATTR_MASK_FLAGS);
    if (init.comp_mask != 0) refuse_others("flags", init.flags, IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
    return Cq::create(
        *Context::owner_of(context),
        {init.cqe, init.cq_context, CompletionChannel::from(init.channel), init.comp_vector});
  });
}

ibv_qp* create_extended_qp(ibv_context* /*context*/, ibv_qp_init_attr_ex* attributes) {
  return or_null("ibv_create_qp_ex", [&] {
    const ibv_qp_init_attr_ex& init = required(attributes, "qp_init_attr_ex");
    const auto has = [&](uint32_t field) { return (init.comp_mask & field) != 0; };
    refuse_others(
        "comp_mask", init.comp_mask,
        IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS);
    if (has(IBV_QP_INIT_ATTR_CREATE_FLAGS)) refuse_others("create_flags", init.create_flags, 0);
    std::optional<uint64_t> operations;
    if (has(IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)) operations = init.send_ops_flags;
    return &create_qp(has(IBV_QP_INIT_ATTR_PD) ? init.pd : nullptr,
                      reinterpret_cast<const ibv_qp_init_attr&>(init), operations)
                ->qp_base;
  });
}

ibv_srq* create_extended_srq(ibv_context* /*context*/, ibv_srq_init_attr_ex* attributes) {
  return or_null("ibv_create_srq_ex", [&] {
    const ibv_srq_init_attr_ex& init = required(attributes, "srq_init_attr_ex");
    refuse_others("comp_mask", init.comp_mask, IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD);
    if ((init.comp_mask & IBV_SRQ_INIT_ATTR_TYPE) != 0 && init.srq_type != IBV_SRQT_BASIC)
      throw Error(EOPNOTSUPP, "this device has only SRQs of the type IBV_SRQT_BASIC");
    Pd& domain = Pd::from((init.comp_mask & IBV_SRQ_INIT_ATTR_PD) != 0 ? init.pd : nullptr);
    return static_cast<ibv_srq*>(Srq::create(domain, init.attr, init.srq_context));
  });
}

}  // namespace

void install_operations(verbs_context& context) {
  context.query_port = query_port;
  context.query_device_ex = query_device;
  context.create_cq_ex = create_extended_cq;
  context.create_qp_ex = create_extended_qp;
  context.create_srq_ex = create_extended_srq;
}

int query_port(ibv_context* context, uint8_t port, ibv_port_attr* out, size_t size) {
  return or_errno("ibv_query_port",
                  [&] { copy_out(port_attributes(*Context::owner_of(context), port), out, size); });
}

Qp* create_qp(ibv_pd* pd, const ibv_qp_init_attr& init, std::optional<uint64_t> operations) {
  if (init.qp_type != IBV_QPT_RC && init.qp_type != IBV_QPT_UD)
    throw Error(EOPNOTSUPP, "this device has only RC and UD QPs");
  Pd& domain = Pd::from(pd);
  Srq* const srq = init.srq != nullptr ? &Srq::from(init.srq) : nullptr;
  ibv_qp_cap limits = init.cap;
  if (srq != nullptr) limits.max_recv_wr = limits.max_recv_sge = 0;
  return Qp::create(domain.owner(),
                    {domain, our_cq(init.send_cq, "send_cq"), our_cq(init.recv_cq, "recv_cq"),
                     limits, init.sq_sig_all != 0, operations, init.qp_context,
                     transport::Ordering::kRc, init.qp_type, srq});
}

void query_qp(Qp& qp, ibv_qp_attr* attributes, ibv_qp_init_attr* init) {
  required(attributes, "attr") = qp.attributes().verbs;
  if (init == nullptr) return;
  const ibv_qp& base = qp.qp_base;
  *init = {base.qp_context,
           base.send_cq,
           base.recv_cq,
           base.srq,
           qp.request().limits,
           base.qp_type,
           qp.request().signal_all ? 1 : 0};
}

}  // namespace mrc::verbs
