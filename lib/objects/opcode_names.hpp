// The names of the verbs' send operations, for the messages that refuse them.
#pragma once

#include <cstdint>
#include <string>

#include "base/error.hpp"
#include "runtime/device.hpp"

namespace mrc::api {

// Each function returns an error with EOPNOTSUPP, for a QP that has `ordering`.

// This error is for a work request with this ibv_wr_opcode. The opcode is a plain number, because a
// program may pass one that the enum lacks.
Error unsupported_opcode(uint32_t opcode, transport::Ordering ordering);
// This error is for a QP that asks for these bits of ibv_qp_init_attr_ex's send_ops_flags.
Error unsupported_send_ops(uint64_t flags, transport::Ordering ordering);
// This error is for an operation that has this name.
Error unsupported_operation(const std::string& name, transport::Ordering ordering);

}  // namespace mrc::api
