// Wrappers of the libibverbs calls for devices, ports and GIDs. Calls for a device other than mrc0
// are passed on to the system's libibverbs.
#include <algorithm>
#include <array>
#include <memory>
#include <string_view>

#include "api/verbs/identity.hpp"
#include "api/verbs/operations.hpp"
#include "api/verbs/real_library.hpp"
#include "base/thread.hpp"
#include "config/preload.h"
#include "objects/boundary.hpp"
#include "runtime/run_record.hpp"

using namespace mrc::api;
using namespace mrc::verbs;

namespace {

ibv_device* our_device() {
  static std::array<uint8_t, 2048> no_kernel_device{};
  static PaddedDevice padded = [] {
    PaddedDevice made{};
    ibv_device& device = made.head.device;
    device.node_type = IBV_NODE_CA;
    device.transport_type = IBV_TRANSPORT_IB;
    std::string_view(MRC_DEVICE_NAME).copy(device.name, sizeof device.name - 1);
    std::string_view(MRC_DEVICE_NAME).copy(device.dev_name, sizeof device.dev_name - 1);
    std::string_view(MRC_SYSFS_DEVICES "/" MRC_DEVICE_NAME)
        .copy(device.ibdev_path, sizeof device.ibdev_path - 1);
    made.head.references = 1;
    made.head.found = reinterpret_cast<verbs_found_device*>(no_kernel_device.data());
    return made;
  }();
  return &padded.head.device;
}

// Returns the real library's private table of operations, all of which fail as unsupported. With
// this table, a verb that libmrc does not wrap fails cleanly and does not follow a null pointer.
verbs_ex_private* unsupported_operations() {
  static verbs_context* const donor = library_context(our_device(), -1).release();
  return donor != nullptr ? donor->priv : nullptr;
}

// Removes any device named mrc0 from the real library's list. Such a device is the Soft-RoCE
// placeholder that was created for the provider to claim.
int without_placeholder(ibv_device** list, int count) {
  ibv_device** found = std::find_if(list, list + count, [](ibv_device* device) {
    return std::string_view(ibv_get_device_name(device)) == MRC_DEVICE_NAME;
  });
  if (found == list + count) return count;
  std::copy(found + 1, list + count + 1, found);  // The real library keeps the device anyway.
  return count - 1;
}

// DPDK's mlx drivers list the verbs devices while DPDK starts, and need only the real ones.
bool is_asked_by_dpdk() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return std::string_view(name.data()) == mrc::kEalThreadName;
}

struct OpenDevice {
  // Newer releases add operations at the front; a program built with one reads them as absent.
  std::array<uint8_t, 512> zeros;
  verbs_context verbs;
  Context* owner;
};

OpenDevice* opened(ibv_context* context) {
  return reinterpret_cast<OpenDevice*>(reinterpret_cast<char*>(verbs_get_ctx(context)) -
                                       offsetof(OpenDevice, verbs));
}

ibv_gid_entry gid_entry(Context& context, uint32_t port, uint32_t index) {
  return {gid(context, port, index), index, port, IBV_GID_TYPE_ROCE_V2, 0};
}

}  // namespace

// The list is the real library's own, made one entry longer. mrc0 comes last, because the real
// library searches such lists and reads its private fields in every entry that it passes.
MRC_EXPORT ibv_device** ibv_get_device_list(int* num_devices) {
  // The real library reads sysfs under a lock, which a cancelled thread would never release.
  const mrc::NoCancellation no_cancellation;
  if (or_errno(__func__, require_real_library) != 0) return nullptr;
  if (is_asked_by_dpdk()) return MRC_REAL(ibv_get_device_list)(num_devices);
  int count = 0;
  ibv_device** real = MRC_REAL(ibv_get_device_list)(&count);
  // The list is null on a kernel without RDMA.
  count = real != nullptr ? without_placeholder(real, count) : 0;
  auto** list = static_cast<ibv_device**>(realloc(real, (count + 2) * sizeof(void*)));
  if (list == nullptr) {
    if (real != nullptr) MRC_REAL(ibv_free_device_list)(real);
    errno = ENOMEM;
    return nullptr;
  }
  list[count] = our_device();
  list[count + 1] = nullptr;
  if (num_devices != nullptr) *num_devices = count + 1;
  return list;
}

MRC_EXPORT void ibv_free_device_list(ibv_device** list) {
  if (list == nullptr) return;
  ibv_device** kept = list;
  for (ibv_device** entry = list; *entry != nullptr; ++entry) {
    if (*entry != our_device()) *kept++ = *entry;
  }
  *kept = nullptr;
  MRC_REAL(ibv_free_device_list)(list);
}

MRC_EXPORT __be64 ibv_get_device_guid(ibv_device* device) {
  if (device != our_device()) return MRC_REAL(ibv_get_device_guid)(device);
  mrc::runtime::record_use(mrc::runtime::Use::kQueried);
  return node_guid();
}

MRC_EXPORT int ibv_get_device_index(ibv_device* device) {
  return device == our_device() ? -1 : MRC_REAL(ibv_get_device_index)(device);
}

MRC_EXPORT ibv_context* ibv_open_device(ibv_device* device) {
  if (device != our_device()) return MRC_REAL(ibv_open_device)(device);
  return or_null(__func__, [&] {
    auto open = std::make_unique<OpenDevice>();
    open->verbs.sz = sizeof open->verbs;
    ibv_context& context = open->verbs.context;
    context.device = device;
    context.cmd_fd = -1;
    context.abi_compat = __VERBS_ABI_IS_EXTENDED;
    pthread_mutex_init(&context.mutex, nullptr);
    open->verbs.priv = unsupported_operations();
    install_operations(open->verbs);
    (new Context(context))->adopt();
    return &open.release()->verbs.context;
  });
}

MRC_EXPORT int ibv_close_device(ibv_context* context) {
  Context* ours = Context::owner_of(context);
  if (ours == nullptr) return MRC_REAL(ibv_close_device)(context);
  return or_minus_one(__func__, [&] {
    if (Context::close(*ours)) delete opened(context);
  });
}

MRC_EXPORT int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  if (Context::owner_of(context) == nullptr)
    return MRC_REAL(ibv_query_device)(context, device_attr);
  return or_errno(__func__, [&] { required(device_attr, "device_attr") = device_attributes(); });
}

// Programs built before the port attributes grew call this, with the shorter structure.
MRC_EXPORT int ibv_query_port(ibv_context* context, uint8_t port_num,
                              _compat_ibv_port_attr* port_attr) {
  if (Context::owner_of(context) == nullptr)
    return MRC_REAL(ibv_query_port)(context, port_num, port_attr);
  return query_port(context, port_num, reinterpret_cast<ibv_port_attr*>(port_attr),
                    offsetof(ibv_port_attr, port_cap_flags2));
}

MRC_EXPORT int ibv_query_gid(ibv_context* context, uint8_t port_num, int index, ibv_gid* gid) {
  Context* ours = Context::owner_of(context);
  if (ours == nullptr) return MRC_REAL(ibv_query_gid)(context, port_num, index, gid);
  return or_minus_one(__func__,
                      [&] { required(gid, "gid") = mrc::verbs::gid(*ours, port_num, index); });
}

MRC_EXPORT int _ibv_query_gid_ex(ibv_context* context, uint32_t port_num, uint32_t gid_index,
                                 ibv_gid_entry* entry, uint32_t flags, size_t entry_size) {
  Context* ours = Context::owner_of(context);
  if (ours == nullptr) {
    return MRC_REAL(_ibv_query_gid_ex)(context, port_num, gid_index, entry, flags, entry_size);
  }
  return or_errno(__func__, [&] {
    if (flags != 0 || entry_size < sizeof *entry) return EOPNOTSUPP;
    required(entry, "entry") = gid_entry(*ours, port_num, gid_index);
    return entry->gid.global.interface_id == 0 && entry->gid.global.subnet_prefix == 0 ? ENODATA
                                                                                       : 0;
  });
}

MRC_EXPORT ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries,
                                        size_t max_entries, uint32_t flags, size_t entry_size) {
  if (Context::owner_of(context) == nullptr) {
    return MRC_REAL(_ibv_query_gid_table)(context, entries, max_entries, flags, entry_size);
  }
  if (entries == nullptr || max_entries < mrc::transport::kGidCount) return -EINVAL;
  for (uint32_t index = 0; index < mrc::transport::kGidCount; ++index) {
    auto* entry =
        reinterpret_cast<ibv_gid_entry*>(reinterpret_cast<char*>(entries) + index * entry_size);
    const int error = _ibv_query_gid_ex(context, 1, index, entry, flags, entry_size);
    if (error != 0) return error == ENODATA ? 0 : -error;
  }
  return mrc::transport::kGidCount;
}

// This function is private to rdma-core, but ibv_devinfo and pyverbs call it.
MRC_EXPORT int ibv_query_gid_type(ibv_context* context, uint8_t port_num, unsigned index,
                                  int* type) {
  if (Context::owner_of(context) == nullptr)
    return MRC_REAL(ibv_query_gid_type)(context, port_num, index, type);
  return or_minus_one(__func__, [&] {
    constexpr int kRoceV2 = 1;
    mrc::check_limit("port_num", port_num, 1, 1);
    mrc::check_limit("the GID index", index, 0, mrc::transport::kGidCount - 1);
    required(type, "type") = kRoceV2;
  });
}

MRC_EXPORT int ibv_query_pkey(ibv_context* context, uint8_t port_num, int index, __be16* pkey) {
  Context* ours = Context::owner_of(context);
  if (ours == nullptr) return MRC_REAL(ibv_query_pkey)(context, port_num, index, pkey);
  return or_minus_one(__func__, [&] { required(pkey, "pkey") = p_key(*ours, port_num, index); });
}

MRC_EXPORT int ibv_get_pkey_index(ibv_context* context, uint8_t port_num, __be16 pkey) {
  Context* ours = Context::owner_of(context);
  if (ours == nullptr) return MRC_REAL(ibv_get_pkey_index)(context, port_num, pkey);
  return or_minus_one(__func__, [&] { return p_key(*ours, port_num, 0) == pkey ? 0 : ENOENT; });
}

MRC_EXPORT int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  pthread_testcancel();
  Context* ours = Context::owner_of(context);
  return ours != nullptr ? ours->next_event(*event) : MRC_REAL(ibv_get_async_event)(context, event);
}
