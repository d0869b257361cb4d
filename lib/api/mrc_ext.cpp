// mrc_ext.h: what the device is made of, and its counters.
#include <mrc_ext.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "api/handles.hpp"

using namespace mrc::api;

namespace {

using mrc::transport::PlaneCounters;

constexpr std::array kDropNames{
    "not_mrc",           "truncated",      "malformed",        "bad_icrc",      "in_transit",
    "wrong_destination", "bad_version",    "unknown_qp",       "wrong_state",   "wrong_source",
    "bad_p_key",         "trimmed",        "duplicate",        "beyond_window", "refused_request",
    "no_resource",       "stray_response", "no_transmit_room", "link_down"};
static_assert(kDropNames.size() == static_cast<size_t>(mrc::transport::Drop::kCount));

std::vector<mrc_ext_counter> named(const mrc::transport::Counters& counters, size_t planes) {
  std::vector<mrc_ext_counter> list;
  const auto add = [&](std::string_view name, uint64_t value) {
    mrc_ext_counter& counter = list.emplace_back();
    name.copy(counter.name, sizeof counter.name - 1);
    counter.value = value;
  };
  add("packets_sent", counters.total(&PlaneCounters::packets_sent));
  add("packets_resent", counters.packets_resent);
  add("packets_received", counters.total(&PlaneCounters::packets_received));
  add("packets_out_of_order", counters.packets_out_of_order);
  add("bytes_received", counters.bytes_received);
  add("messages_received", counters.messages_received);
  add("evs_used", counters.evs_used.count());
  add("acks_sent", counters.acks_sent);
  add("sacks_sent", counters.sacks_sent);
  add("nacks_sent", counters.nacks_sent);
  add("nacks_received", counters.nacks_received);
  add("probes_sent", counters.probes_sent);
  add("timeouts", counters.timeouts);
  add("qp_errors", counters.qp_errors);
  add("transmit_ring_full", counters.transmit_ring_full);
  add("frame_pool_empty", counters.frame_pool_empty);
  for (size_t plane = 0; plane < planes; ++plane) {
    add(fmt::format("plane{}.packets_sent", plane), counters.planes[plane].packets_sent);
    add(fmt::format("plane{}.packets_received", plane), counters.planes[plane].packets_received);
    add(fmt::format("plane{}.times_avoided", plane), counters.planes[plane].times_avoided);
  }
  for (size_t cause = 0; cause < kDropNames.size(); ++cause) {
    add(fmt::format("drop.{}", kDropNames[cause]), counters.drops[cause]);
  }
  return list;
}

template <typename Query>
int query_started(const char* call, ibv_context* context, Query query) {
  return or_minus_one(call, [&] {
    mrc::engine::Device& device = our_context(context).device();
    const auto held = device.lock();
    device.start();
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
  return query_started(__func__, context, [&](const mrc::engine::Device& device) {
    const mrc::transport::Settings& settings = device.context().settings;
    copy_out({mrc::path::to_string(settings.routing.mode), device.link_identity().c_str(),
              settings.planes(), static_cast<uint32_t>(device.context().evs.size()),
              device.config().header_bytes()},
             info, size);
  });
}

MRC_EXPORT int mrc_ext_query_plane(ibv_context* context, uint32_t plane, mrc_ext_plane_info* info,
                                   size_t size) {
  return query_started(__func__, context, [&](const mrc::engine::Device& device) {
    check_limit("plane", plane, 0, device.context().settings.planes() - 1);
    const mrc::engine::PortInfo& port = device.port_info(static_cast<mrc::path::Plane>(plane));
    copy_out({port.device.c_str(), port.driver.c_str(), port.mtu, port.speed_mbps,
              port.link_up ? 1U : 0U},
             info, size);
  });
}

MRC_EXPORT int mrc_ext_query_counters(ibv_context* context, mrc_ext_counter* counters, int* count) {
  return query_started(__func__, context, [&](const mrc::engine::Device& device) {
    const auto list = named(device.context().counters, device.context().settings.planes());
    const int room = std::exchange(required(count, "count"), static_cast<int>(list.size()));
    if (room < *count) return E2BIG;
    std::copy(list.begin(), list.end(), &required(counters, "counters"));
    return 0;
  });
}

MRC_EXPORT int mrc_ext_get_async_fd(mrc_context* context, int* fd) {
  return or_minus_one(__func__,
                      [&] { required(fd, "fd") = required(context, "context").event_fd(); });
}

MRC_EXPORT const char* mrc_ext_last_error() { return last_error(); }

MRC_EXPORT void mrc_ext_log_failed_calls(int enable) { log_failures(enable != 0); }
