#include "verbs/operations.hpp"

#include <algorithm>
#include <cstring>

#include "api/boundary.hpp"
#include "verbs/identity.hpp"

namespace mrc::verbs {
namespace {

using namespace api;

// The caller's structure may be of an older or a newer release than ours.
template <typename Attributes>
void copy_out(const Attributes& known, Attributes* out, size_t size) {
  std::memset(&required(out, "attr"), 0, size);
  std::memcpy(out, &known, std::min(size, sizeof known));
}

int query_port(ibv_context* context, uint8_t port, ibv_port_attr* out, size_t size) {
  return or_errno("ibv_query_port",
                  [&] { copy_out(port_attributes(*Context::behind(context), port), out, size); });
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
  if (Context::behind(required(cq, name).context) == nullptr) {
    throw Error(EINVAL, "{} belongs to another device", name);
  }
  return Cq::from(cq);
}

}  // namespace

void install_operations(verbs_context& context) {
  context.query_port = query_port;
  context.query_device_ex = query_device;
}

Qp* create_qp(ibv_pd* pd, const ibv_qp_init_attr& init, uint64_t operations) {
  if (init.qp_type != IBV_QPT_RC || init.srq != nullptr) {
    throw Error(EOPNOTSUPP, "MRC has RC QPs only, and no shared receive queues");
  }
  Pd& domain = Pd::from(pd);
  return Qp::create(
      domain.owner(),
      {domain, our_cq(init.send_cq, "send_cq"), our_cq(init.recv_cq, "recv_cq"), init.cap,
       init.sq_sig_all != 0, operations, init.qp_context, transport::Ordering::kRc});
}

void query_qp(Qp& qp, ibv_qp_attr* attributes, ibv_qp_init_attr* init) {
  required(attributes, "attr") = qp.attributes().verbs;
  if (init == nullptr) return;
  const ibv_qp& base = qp.qp_base;
  *init = {base.qp_context,
           base.send_cq,
           base.recv_cq,
           nullptr,
           qp.request().limits,
           IBV_QPT_RC,
           qp.request().signal_all ? 1 : 0};
}

}  // namespace mrc::verbs
