// Makes mrc0 a provider of the system's libibverbs, through the plug-in in drivers/verbs. The ibv_*
// functions named here are this library's own wrappers, not those of libibverbs.
#include <fcntl.h>
#include <fmt/ranges.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <unistd.h>

#include <cstring>
#include <memory>
#include <string>

#include "api/verbs/identity.hpp"
#include "api/verbs/operations.hpp"
#include "api/verbs/provider_layout.hpp"
#include "api/verbs/real_library.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "objects/boundary.hpp"

namespace mrc::verbs {
namespace {

using namespace api;

// Formats a GID or a GUID as sysfs shows it.
std::string in_groups(const void* data, size_t size) {
  const auto* bytes = static_cast<const uint8_t*>(data);
  std::string text;
  for (size_t i = 0; i < size; i += 2) {
    text += fmt::format("{:02x}{:02x}{}", bytes[i], bytes[i + 1], i + 2 < size ? ':' : '\n');
  }
  return text;
}

// libibverbs never asks a provider for the GUID, GIDs or P_Keys, but reads them from the device's
// directory in sysfs. This function writes a private directory of that shape, and points libibverbs
// to it. Processes with the same GID and P_Key share the directory.
void publish(verbs_found_device& found, const ibv_gid& gid, uint16_t p_key) {
  const auto directory = private_directory() / "identities" /
                         fmt::format("{:02x}-{:04x}", fmt::join(gid.raw, ""), p_key);
  if (directory == found.directory) return;
  const uint64_t guid = node_guid();
  replace_file(directory / "node_guid", in_groups(&guid, sizeof guid));
  replace_file(directory / "ports/1/pkeys/0", fmt::format("{:#06x}\n", p_key));
  for (int index = 0; index < transport::kGidCount; ++index) {
    const std::string name = std::to_string(index);
    replace_file(directory / "ports/1/gids" / name, in_groups(&gid, sizeof gid));
    replace_file(directory / "ports/1/gid_attrs/types" / name, "RoCE v2\n");
  }
  std::snprintf(found.directory, sizeof found.directory, "%s", directory.c_str());
  found.cached = 0;
}

void publish(Context& context) {
  const ibv_gid own_gid = gid(context, 1, 0);
  const uint16_t own_p_key = be16toh(p_key(context, 1, 0));
  // Threads publish one at a time. An ordinary mutex could stay locked in a forked child.
  const ForkLock one_at_a_time;
  publish(*reinterpret_cast<verbs_driver_device*>(context.verbs().device)->found, own_gid,
          own_p_key);
}

// The GID is published again, because an end of the default link may have become free since the
// device was opened.
ibv_pd* allocate_pd(ibv_context* context) {
  ibv_pd* pd = ibv_alloc_pd(context);
  if (pd != nullptr) or_errno("ibv_alloc_pd", [&] { publish(*Context::owner_of(context)); });
  return pd;
}

void close_context(ibv_context* context) {
  or_errno("ibv_close_device", [&] {
    if (!Context::close(*Context::owner_of(context))) return;
    context->async_fd = -1;
    const LibraryContext freed(verbs_get_ctx(context));
  });
}

OperationTable operations(const verbs_context& extended) {
  OperationTable table{};
  const auto set = [&](Slot slot, auto* function) {
    table[static_cast<size_t>(slot)] = reinterpret_cast<void*>(function);
  };
  set(Slot::kAllocPd, allocate_pd);
  set(
      Slot::kAsyncEvent, +[](ibv_context* context, ibv_async_event* event) {
        Context::owner_of(context)->next_event(*event);
      });
  set(
      Slot::kCreateCq, +[](ibv_context* context, int size, ibv_comp_channel* channel, int vector) {
        return ibv_create_cq(context, size, nullptr, channel, vector);
      });
  set(Slot::kCreateCqEx, extended.create_cq_ex);
  set(Slot::kCreateQp, ibv_create_qp);
  set(Slot::kCreateQpEx, extended.create_qp_ex);
  set(Slot::kDeallocPd, ibv_dealloc_pd);
  set(Slot::kDeregMr, ibv_dereg_mr);
  set(Slot::kDestroyCq, ibv_destroy_cq);
  set(Slot::kDestroyQp, ibv_destroy_qp);
  set(Slot::kFreeContext, close_context);
  set(Slot::kModifyQp, ibv_modify_qp);
  set(Slot::kQueryDeviceEx, extended.query_device_ex);
  set(
      Slot::kQueryPort, +[](ibv_context* context, uint8_t port, ibv_port_attr* attributes) {
        return query_port(context, port, attributes, sizeof *attributes);
      });
  set(Slot::kQueryQp, ibv_query_qp);
  set(Slot::kQueryQpDataInOrder, ibv_query_qp_data_in_order);
  set(Slot::kRegMr, ibv_reg_mr_iova2);
  set(Slot::kReregMr, ibv_rereg_mr);
  set(Slot::kResizeCq, ibv_resize_cq);
  set(Slot::kCreateAh, ibv_create_ah);
  set(Slot::kDestroyAh, ibv_destroy_ah);
  set(Slot::kCreateSrq, ibv_create_srq);
  set(Slot::kCreateSrqEx, extended.create_srq_ex);
  set(Slot::kModifySrq, ibv_modify_srq);
  set(Slot::kQuerySrq, ibv_query_srq);
  set(Slot::kDestroySrq, ibv_destroy_srq);
  return table;
}

verbs_context* open_context(ibv_device* device, int command_fd, void* /*private_data*/) {
  const NoCancellation no_cancellation;
  close(command_fd);
  return or_null("ibv_open_device", [&] {
    // Any command that libibverbs sends to the kernel must fail, in the way that it fails on a
    // kernel too old for the ioctl interface. /dev/full has that effect.
    LibraryContext context = library_context(device, open("/dev/full", O_RDWR | O_CLOEXEC));
    if (!context) throw std::bad_alloc();
    auto owner = std::make_unique<Context>(context->context);
    publish(*owner);
    install_operations(*context);
    set_operations(*context, operations(*context).data());
    owner.release()->adopt();
    return context.release();
  });
}

verbs_driver_device* make_device(verbs_found_device* found) {
  return or_null("ibv_get_device_list", [&] {
    publish(*found, {}, 0);  // Only the GUID is needed before the device is opened.
    auto* made = new PaddedDevice{};
    made->head.core_support = IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS;
    return &made->head;
  });
}

}  // namespace
}  // namespace mrc::verbs

MRC_EXPORT mrc_provider_entry mrc_provider_complete;

bool mrc_provider_complete(verbs_driver* driver, verbs_found_device* found) {
  using namespace mrc::verbs;
  static const bool fits =
      mrc::api::or_errno("the provider declines", [&] {
        if (const auto difference = layout_difference(*found)) {
          throw mrc::Error(ENOTSUP,
                           "this libibverbs differs from the supported releases in {}; use "
                           "`mrc run --via preload`",
                           *difference);
        }
      }) == 0;
  driver->open = open_context;
  driver->make_device = make_device;
  driver->free_device = [](verbs_driver_device* device) {
    delete reinterpret_cast<PaddedDevice*>(device);
  };
  return fits;
}
