// The functions of mrc_ext.h that report the device's planes, QPs, counters and last error.
#include <mrc_ext.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "api/mrc/handles.hpp"
#include "control/server/counter_names.hpp"

using namespace mrc::api;

namespace {

template <typename Query>
int query_started(const char* call, ibv_context* context, Query query) {
  return or_minus_one(call, [&] {
    mrc::runtime::Device& device = started_device(context);
    const auto held = device.lock_for_query();
    return query(device);
  });
}

template <typename Info>
void copy_out(const Info& known, Info* info, size_t size) {
  std::memset(&required(info, "info"), 0, size);
  std::memcpy(info, &known, std::min(size, sizeof known));
}

}  // namespace

MRC_EXPORT int mrc_ext_query_device(ibv_context* context, mrc_ext_device_info* info, size_t size) {
  return query_started(__func__, context, [&](mrc::runtime::Device& device) {
    const mrc::transport::Settings& settings = device.engines().settings();
    copy_out({mrc::path::to_string(settings.routing.mode), device.link_identity().c_str(),
              settings.planes(), static_cast<uint32_t>(device.engines().ev_count()),
              device.config().header_bytes(), device.config().engines(),
              settings.sharing ? settings.sharing->identity : ""},
             info, size);
  });
}

MRC_EXPORT int mrc_ext_query_plane(ibv_context* context, uint32_t plane, mrc_ext_plane_info* info,
                                   size_t size) {
  return query_started(__func__, context, [&](mrc::runtime::Device& device) {
    mrc::check_limit("plane", plane, 0, device.engines().settings().planes() - 1);
    const auto index = static_cast<mrc::path::Plane>(plane);
    const mrc::engine::PortInfo& port = device.ports().info(index);
    copy_out({port.device.c_str(), port.driver.c_str(), port.mtu, device.ports().speed_mbps(index),
              device.link_up(index) ? 1U : 0U},
             info, size);
  });
}

MRC_EXPORT int mrc_ext_query_counters(ibv_context* context, mrc_ext_counter* counters, int* count) {
  return or_minus_one(__func__, [&] {
    const auto list = mrc::control::named_counters(started_device(context));
    const int room = std::exchange(required(count, "count"), static_cast<int>(list.size()));
    if (room < *count) return E2BIG;
    mrc_ext_counter* next = &required(counters, "counters");
    for (const auto& [name, value] : list) {
      *next = {.value = value};
      name.copy(next++->name, sizeof counters->name - 1);
    }
    return 0;
  });
}

MRC_EXPORT int mrc_ext_query_traffic(ibv_context* context, mrc_ext_traffic* traffic, size_t size) {
  using mrc::transport::PlaneCounters;
  return or_minus_one(__func__, [&] {
    mrc::runtime::Device& device = started_device(context);
    mrc_ext_traffic sum{};
    static_assert(std::size(sum.packets_sent) == mrc::path::kMaxPlanes);
    for (mrc::runtime::EngineSlot& slot : device.engines()) {
      const auto held = device.lock(slot);
      const mrc::transport::Counters& counters = slot.shared().counters;
      sum.bytes_sent += counters.total(&PlaneCounters::bytes_sent) - counters.bytes_resent;
      sum.bytes_acknowledged += counters.bytes_acknowledged;
      sum.bytes_received += counters.total(&PlaneCounters::bytes_received);
      sum.packets_resent += counters.packets_resent;
      for (size_t plane = 0; plane < counters.planes.size(); ++plane)
        sum.packets_sent[plane] += counters.planes[plane].packets_sent;
    }
    copy_out(sum, traffic, size);
  });
}

MRC_EXPORT int mrc_ext_query_qp(mrc_qp* qp, mrc_ext_qp_info* info, size_t size) {
  return or_minus_one(__func__, [&] {
    const Qp& queried = object(qp);
    const auto held = queried.owner().device().lock(queried.slot());
    copy_out({queried.protocol().status().bytes_received}, info, size);
  });
}

MRC_EXPORT int mrc_ext_get_async_fd(mrc_context* context, int* fd) {
  return or_minus_one(__func__,
                      [&] { required(fd, "fd") = required(context, "context").event_fd(); });
}

MRC_EXPORT const char* mrc_ext_last_error() { return last_error(); }

MRC_EXPORT void mrc_ext_log_failed_calls(int enable) { log_failures(enable != 0); }
