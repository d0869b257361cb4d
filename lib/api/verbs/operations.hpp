#pragma once

#include <optional>

#include "objects/qp.hpp"

namespace mrc::verbs {

// Fills in the extended operations that verbs.h calls through the context.
void install_operations(verbs_context& context);

// The caller's structure may be of an older or a newer release than ours.
int query_port(ibv_context* context, uint8_t port, ibv_port_attr* out, size_t size);

// `operations` are IBV_QP_EX_WITH_* flags; given any, the QP takes the ibv_wr_* calls.
api::Qp* create_qp(ibv_pd* pd, const ibv_qp_init_attr& init, std::optional<uint64_t> operations);
void query_qp(api::Qp& qp, ibv_qp_attr* attributes, ibv_qp_init_attr* init);

}  // namespace mrc::verbs
