#include "objects/opcode_names.hpp"

#include <fmt/ranges.h>

#include <array>
#include <vector>

namespace mrc::api {
namespace {

struct SendOperation {
  const char* name;
  uint32_t opcode;
  // This is the operation's bit in send_ops_flags, or 0 if it has none.
  uint64_t flag;
};

// The numbers are part of the ABI. They are written out because older headers lack the last ones.
constexpr std::array<SendOperation, 14> kSendOperations{{
    {"RDMA_WRITE", 0, 1 << 0},
    {"RDMA_WRITE_WITH_IMM", 1, 1 << 1},
    {"SEND", 2, 1 << 2},
    {"SEND_WITH_IMM", 3, 1 << 3},
    {"RDMA_READ", 4, 1 << 4},
    {"ATOMIC_CMP_AND_SWP", 5, 1 << 5},
    {"ATOMIC_FETCH_AND_ADD", 6, 1 << 6},
    {"LOCAL_INV", 7, 1 << 7},
    {"BIND_MW", 8, 1 << 8},
    {"SEND_WITH_INV", 9, 1 << 9},
    {"TSO", 10, 1 << 10},
    {"DRIVER1", 11, 0},
    {"FLUSH", 14, 1 << 11},
    {"ATOMIC_WRITE", 15, 1 << 12},
}};

const char* what_is_supported(transport::Ordering ordering) {
  return ordering == transport::Ordering::kMrc
             ? "MRC has only WRITE and WRITE_WITH_IMM; a QP from ibv_create_qp has more"
             : "an RC QP has WRITE, SEND, READ and atomics, and a UD QP has SEND";
}

}  // namespace

Error unsupported_operation(const std::string& name, transport::Ordering ordering) {
  return {EOPNOTSUPP, "{} is not supported; {}", name, what_is_supported(ordering)};
}

Error unsupported_opcode(uint32_t opcode, transport::Ordering ordering) {
  for (const SendOperation& operation : kSendOperations) {
    if (operation.opcode == opcode)
      return unsupported_operation(fmt::format("IBV_WR_{}", operation.name), ordering);
  }
  return unsupported_operation(fmt::format("the unknown opcode {}", opcode), ordering);
}

Error unsupported_send_ops(uint64_t flags, transport::Ordering ordering) {
  std::vector<std::string> names;
  for (const SendOperation& operation : kSendOperations) {
    if ((flags & operation.flag) != 0) names.emplace_back(operation.name);
    flags &= ~operation.flag;
  }
  if (flags != 0) names.push_back(fmt::format("the unknown bits {:#x}", flags));
  return {EOPNOTSUPP, "send_ops_flags asks for {}, but {}", fmt::join(names, ", "),
          what_is_supported(ordering)};
}

}  // namespace mrc::api
