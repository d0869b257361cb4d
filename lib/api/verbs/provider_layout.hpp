// The layout of libibverbs's private table of provider operations, and a run-time check that the
// loaded libibverbs has the layouts that the provider assumes. rdma-core does not keep them stable.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "api/verbs/private_abi.h"

namespace mrc::verbs {

// These are the positions in a provider's table of operations, from rdma-core 36 to 56. The table
// is in alphabetical order, so each new verb moves the entries after it.
enum class Slot : uint8_t {
  kAllocPd = 5,
  kAsyncEvent = 7,
  kCreateCq = 15,
  kCreateCqEx = 16,
  kCreateQp = 19,
  kCreateQpEx = 20,
  kDeallocPd = 26,
  kDeregMr = 28,
  kDestroyCq = 31,
  kDestroyQp = 34,
  kFreeContext = 39,
  kModifyQp = 47,
  kQueryDeviceEx = 58,
  kQueryPort = 60,
  kQueryQp = 61,
  kQueryQpDataInOrder = 62,
  kRegMr = 68,
  kReregMr = 70,
  kResizeCq = 71,
};

// The table is longer than that of any release, so that libibverbs never reads past its end.
using OperationTable = std::array<void*, 256>;

// Describes how the loaded libibverbs differs from the assumed layouts, or returns nothing.
std::optional<std::string> layout_difference(const verbs_found_device& found);

}  // namespace mrc::verbs
