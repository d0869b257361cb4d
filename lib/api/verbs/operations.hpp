// The verbs operations that are shared by the two ways of reaching mrc0: libmrc's own ibv_*
// functions, which take the place of libibverbs's (wrap_*.cpp), and the provider plug-in, which the
// system's libibverbs calls (provider.cpp).
#pragma once

#include <optional>

#include "objects/qp.hpp"

namespace mrc::verbs {

// Fills in the function pointers that the inline functions of verbs.h call to query the port and
// the device, and to create an extended CQ, QP or SRQ.
void install_operations(verbs_context& context);

// Returns 0 or an errno value. `size` is the size of the caller's `out`, which may come from an
// older or newer rdma-core.
int query_port(ibv_context* context, uint8_t port, ibv_port_attr* out, size_t size);

// Creates a plain QP, which keeps RC's order, or throws. `operations` holds the IBV_QP_EX_WITH_*
// flags of ibv_create_qp_ex; if it has a value, the QP accepts the ibv_wr_* calls.
api::Qp* create_qp(ibv_pd* pd, const ibv_qp_init_attr& init, std::optional<uint64_t> operations);
// Fills in every attribute, and also `init` unless it is null. Throws on failure.
void query_qp(api::Qp& qp, ibv_qp_attr* attributes, ibv_qp_init_attr* init);

}  // namespace mrc::verbs
