#include "api/verbs/identity.hpp"

#include <endian.h>

#include <bit>
#include <string_view>

#include "config/device_identity.hpp"
#include "control/client/controller.hpp"
#include "objects/boundary.hpp"
#include "objects/limits.hpp"

namespace mrc::verbs {
namespace {

// No program treats this part ID specially.
constexpr uint32_t kPartId = 0x6D63;
constexpr uint8_t kPhysicalLinkUp = 5;
constexpr uint8_t kPhysicalPolling = 2;

// Returns whether a controller has disabled every port. A started device has already applied the
// stored state. An unreadable state file counts as enabled, and is left for the controller to
// report.
bool is_disabled(runtime::Device& device) {
  path::PlaneSet planes = path::PlaneSet::first(device.config().planes());
  if (device.started()) return (planes - device.engines().policy().disabled_ports).empty();
  try {
    const control::State state = control::stored_state({device.config(), device.link_name()});
    for (const path::Plane plane : state.disabled_ports) planes.erase(plane);
    return planes.empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

uint64_t node_guid() noexcept { return htobe64(config::node_guid()); }

ibv_device_attr device_attributes() {
  ibv_device_attr device{};
  std::string_view(MRC_VERSION).copy(device.fw_ver, sizeof device.fw_ver - 1);
  device.node_guid = device.sys_image_guid = node_guid();
  device.max_mr_size = UINT64_MAX;
  device.page_size_cap = ~uint64_t{0xFFF};
  device.vendor_id = config::kVendorId;
  device.vendor_part_id = kPartId;
  device.max_qp = api::kMaxQps;
  device.max_qp_wr = api::kMaxQueueDepth;
  device.device_cap_flags = IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN;
  device.max_sge = device.max_sge_rd = device.max_srq_sge = transport::kMaxSges;
  device.max_qp_rd_atom = device.max_qp_init_rd_atom = transport::kMaxReadDepth;
  device.max_res_rd_atom = api::kMaxQps * transport::kMaxReadDepth;
  // The atomics are the processor's own, but many programs test for exactly this value.
  device.atomic_cap = IBV_ATOMIC_HCA;
  device.max_srq = api::kMaxSrqs;
  device.max_srq_wr = api::kMaxQueueDepth;
  device.max_ah = api::kMaxAddressHandles;
  device.max_cq = device.max_pd = api::kMaxQps;
  device.max_cqe = api::kMaxCqEntries;
  device.max_mr = api::kMaxRegions;
  device.max_pkeys = 1;
  device.phys_port_cnt = 1;
  return device;
}

ibv_port_attr port_attributes(api::Context& context, uint32_t port) {
  check_limit("port_num", port, 1, 1);
  runtime::Device& device = context.device();
  const auto held = device.lock_for_query();
  const config::DeviceConfig& config = device.config();
  // The port counts as up before the device starts, when its links are unknown, and while they
  // train, because libfabric and UCX skip a port that is down. The default device is always up,
  // because it can always reach itself.
  bool up = !device.started() || !device.link_identity().empty() || device.links_may_be_training();
  uint64_t megabits = 0;
  for (path::Plane plane = 0; plane < config.planes(); ++plane) {
    megabits +=
        device.started() ? device.ports().speed_mbps(plane) : config.ports[plane].speed_mbps;
    up = up || device.link_up(plane);
  }

  up = up && !is_disabled(device);
  ibv_port_attr attributes{};
  attributes.state = up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
  attributes.phys_state = up ? kPhysicalLinkUp : kPhysicalPolling;
  attributes.max_mtu = IBV_MTU_4096;
  attributes.active_mtu = static_cast<ibv_mtu>(std::countr_zero(device.largest_path_mtu() / 128));
  attributes.gid_tbl_len = transport::kGidCount;
  attributes.port_cap_flags = IBV_PORT_IP_BASED_GIDS;
  attributes.max_msg_sz = wire::kMaxMessageSize;
  attributes.pkey_tbl_len = 1;
  attributes.max_vl_num = 1;
  attributes.link_layer = IBV_LINK_LAYER_ETHERNET;
  attributes.flags = IBV_QPF_GRH_REQUIRED;
  const config::VerbsRate rate = config::nearest_rate(megabits);
  attributes.active_speed = rate.speed;
  attributes.active_width = rate.width;
  return attributes;
}

ibv_gid gid(api::Context& context, uint32_t port, int64_t index) {
  check_limit("port_num", port, 1, 1);
  check_limit("the GID index", index, 0, transport::kGidCount - 1);
  try {
    return std::bit_cast<ibv_gid>(context.report_gid());
  } catch (const Error& error) {
    if (error.code() == EBUSY) return {};
    throw;
  }
}

uint16_t p_key(api::Context& context, uint32_t port, int index) {
  check_limit("port_num", port, 1, 1);
  check_limit("the P_Key index", index, 0, 0);
  const auto held = context.device().lock_for_query();
  return htobe16(context.device().config().transport.p_key);
}

}  // namespace mrc::verbs
