#include "api/verbs/provider_layout.hpp"

#include <cstring>
#include <string_view>

#include "api/verbs/real_library.hpp"
#include "objects/qp.hpp"

namespace mrc::verbs {
namespace {

// Gives libibverbs a table of unique markers, and checks which operation each marker ends up in.
std::optional<std::string> misplaced_operation(verbs_context& context) {
  OperationTable markers;
  for (void*& marker : markers) marker = &marker;
  set_operations(context, markers.data());

  const ibv_context_ops& seen = context.context.ops;
  const char* misplaced = nullptr;
  const auto expect = [&](const char* name, auto* found, Slot slot) {
    const bool right = reinterpret_cast<void*>(found) == markers[static_cast<size_t>(slot)];
    if (!right && misplaced == nullptr) misplaced = name;
  };
  // The other slots that the provider uses lie between the ones checked here.
  expect("alloc_pd", seen._compat_alloc_pd, Slot::kAllocPd);
  expect("async_event", seen._compat_async_event, Slot::kAsyncEvent);
  expect("create_cq", seen._compat_create_cq, Slot::kCreateCq);
  expect("create_qp", seen._compat_create_qp, Slot::kCreateQp);
  expect("create_qp_ex", context.create_qp_ex, Slot::kCreateQpEx);
  expect("dealloc_pd", seen._compat_dealloc_pd, Slot::kDeallocPd);
  expect("dereg_mr", seen._compat_dereg_mr, Slot::kDeregMr);
  expect("destroy_cq", seen._compat_destroy_cq, Slot::kDestroyCq);
  expect("destroy_qp", seen._compat_destroy_qp, Slot::kDestroyQp);
  expect("modify_qp", seen._compat_modify_qp, Slot::kModifyQp);
  expect("modify_srq", seen._compat_modify_srq, Slot::kModifySrq);
  expect("query_device_ex", context.query_device_ex, Slot::kQueryDeviceEx);
  expect("query_qp", seen._compat_query_qp, Slot::kQueryQp);
  expect("query_srq", seen._compat_query_srq, Slot::kQuerySrq);
  expect("reg_mr", seen._compat_reg_mr, Slot::kRegMr);
  expect("rereg_mr", seen._compat_rereg_mr, Slot::kReregMr);
  expect("resize_cq", seen._compat_resize_cq, Slot::kResizeCq);
  if (misplaced == nullptr) return std::nullopt;
  return fmt::format("the place of {} among a provider's operations", misplaced);
}

bool finds_extended_qps() {
  struct {
    ibv_qp_ex qp;
    uint32_t mark;
    std::array<uint8_t, 256> zeros;
  } scratch{{}, api::Qp::kExtendedMark, {}};
  return MRC_REAL(ibv_qp_to_qp_ex)(&scratch.qp.qp_base) != nullptr;
}

}  // namespace

std::optional<std::string> layout_difference(const verbs_found_device& found) {
  const std::string_view directory(found.directory,
                                   strnlen(found.directory, sizeof found.directory));
  if (!directory.ends_with("/class/infiniband/" MRC_DEVICE_NAME)) return "its record of a device";
  if (!finds_extended_qps()) return "the size of an extended QP";

  verbs_driver_device device{};
  device.references = 1;  // This reference keeps libibverbs from freeing the device.
  const LibraryContext scratch = library_context(&device.device, -1);
  if (!scratch) return "how a context is made";
  if (device.references != 2) return "its reference count of a device";
  return misplaced_operation(*scratch);
}

}  // namespace mrc::verbs
