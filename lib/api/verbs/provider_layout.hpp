// A provider is libibverbs's plug-in for one kind of device. This header has the layout of
// libibverbs's private table of provider operations (verbs_context_ops), and a run-time check that
// the loaded libibverbs has the layouts that the provider assumes. rdma-core does not keep them
// stable.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "api/verbs/private_abi.h"

namespace mrc::verbs {

// These are the positions, in that table, of the operations that libmrc's provider implements. The
// table is in alphabetical order, so a new verb moves all the entries after it. The positions hold
// for rdma-core 36 to 58. rdma-core 59 moves them, so the plug-in is not built for 59 or later.
enum class Slot : uint8_t {
  kAllocPd = 5,
  kAsyncEvent = 7,
  kCreateAh = 13,
  kCreateCq = 15,
  kCreateCqEx = 16,
  kCreateQp = 19,
  kCreateQpEx = 20,
  kCreateSrq = 22,
  kCreateSrqEx = 23,
  kDeallocPd = 26,
  kDeregMr = 28,
  kDestroyAh = 29,
  kDestroyCq = 31,
  kDestroyQp = 34,
  kDestroySrq = 36,
  kFreeContext = 39,
  kModifyQp = 47,
  kModifySrq = 49,
  kQueryDeviceEx = 58,
  kQueryPort = 60,
  kQueryQp = 61,
  kQueryQpDataInOrder = 62,
  kQuerySrq = 64,
  kRegMr = 68,
  kReregMr = 70,
  kResizeCq = 71,
};

// The provider gives libibverbs a table of this type, indexed by Slot. The table is longer than
// that of any rdma-core release, so that libibverbs never reads past its end.
using OperationTable = std::array<void*, 256>;

// Returns a phrase that names the first difference between the loaded libibverbs and the layouts
// assumed here and in private_abi.h, or nothing if they match. `found` is libibverbs's record of
// mrc0.
std::optional<std::string> layout_difference(const verbs_found_device& found);

}  // namespace mrc::verbs
