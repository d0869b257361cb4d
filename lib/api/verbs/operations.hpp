// The verbs operations that are shared by the two ways of reaching mrc0: the wrappers of
// libibverbs's functions (wrap_*.cpp), and the provider plug-in (provider.cpp).
#pragma once

#include <optional>

#include "objects/qp.hpp"

namespace mrc::verbs {

// Fills in the extended operations that verbs.h calls through the context.
void install_operations(verbs_context& context);

// `size` is the size of the caller's structure, which may come from an older or newer rdma-core.
int query_port(ibv_context* context, uint8_t port, ibv_port_attr* out, size_t size);

// `operations` holds IBV_QP_EX_WITH_* flags. If it has a value, the QP accepts the ibv_wr_* calls.
api::Qp* create_qp(ibv_pd* pd, const ibv_qp_init_attr& init, std::optional<uint64_t> operations);
void query_qp(api::Qp& qp, ibv_qp_attr* attributes, ibv_qp_init_attr* init);

}  // namespace mrc::verbs
