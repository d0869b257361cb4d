#pragma once

#include "api/qp.hpp"

namespace mrc::verbs {

// Fills in the extended operations that verbs.h calls through the context.
void install_operations(verbs_context& context);

api::Qp* create_qp(ibv_pd* pd, const ibv_qp_init_attr& init, uint64_t operations);
void query_qp(api::Qp& qp, ibv_qp_attr* attributes, ibv_qp_init_attr* init);

}  // namespace mrc::verbs
