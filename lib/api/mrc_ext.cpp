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
    "no_resource",       "stray_response", "no_transmit_room", "link_down",     "no_next_hop"};
static_assert(kDropNames.size() == static_cast<size_t>(mrc::transport::Drop::kCount));

using mrc::transport::Counters;

constexpr std::array<std::pair<const char*, uint64_t Counters::*>, 22> kTotals{{
    {"packets_resent", &Counters::packets_resent},
    {"packets_out_of_order", &Counters::packets_out_of_order},
    {"bytes_received", &Counters::bytes_received},
    {"messages_received", &Counters::messages_received},
    {"acks_sent", &Counters::acks_sent},
    {"sacks_sent", &Counters::sacks_sent},
    {"nacks_sent", &Counters::nacks_sent},
    {"nacks_received", &Counters::nacks_received},
    {"probes_sent", &Counters::probes_sent},
    {"port_updates_sent", &Counters::port_updates_sent},
    {"port_updates_received", &Counters::port_updates_received},
    {"ecn_echoes", &Counters::ecn_echoes},
    {"penalties_sent", &Counters::penalties_sent},
    {"evs_suspected", &Counters::evs_suspected},
    {"evs_retired", &Counters::evs_retired},
    {"evs_restored", &Counters::evs_restored},
    {"timeouts", &Counters::timeouts},
    {"qp_errors", &Counters::qp_errors},
    {"transmit_ring_full", &Counters::transmit_ring_full},
    {"frame_pool_empty", &Counters::frame_pool_empty},
    {"frames_handed_over", &Counters::frames_handed_over},
    {"hand_over_full", &Counters::hand_over_full},
}};

constexpr std::array<std::pair<const char*, uint64_t PlaneCounters::*>, 4> kByPlane{{
    {"packets_sent", &PlaneCounters::packets_sent},
    {"packets_received", &PlaneCounters::packets_received},
    {"times_avoided", &PlaneCounters::times_avoided},
    {"links_lost", &PlaneCounters::links_lost},
}};

std::vector<mrc_ext_counter> named_counters(mrc::engine::Device& device) {
  std::vector<mrc_ext_counter> list;
  const auto add = [&](std::string_view name, uint64_t value) {
    mrc_ext_counter& counter = list.emplace_back();
    name.copy(counter.name, sizeof counter.name - 1);
    counter.value = value;
  };
  const auto add_sum = [&](std::string_view name, auto value_of) {
    uint64_t sum = 0;
    for (const mrc::engine::Worker& worker : device.workers())
      sum += std::invoke(value_of, worker.context->counters);
    add(name, sum);
  };

  add_sum("packets_sent",
          [](const Counters& of) { return of.total(&PlaneCounters::packets_sent); });
  add_sum("packets_received",
          [](const Counters& of) { return of.total(&PlaneCounters::packets_received); });
  for (const auto& [name, member] : kTotals) add_sum(name, member);

  decltype(Counters::evs_used) evs;
  for (size_t engine = 0; engine < device.workers().size(); ++engine) {
    const Counters& counters = device.workers()[engine].context->counters;
    evs |= counters.evs_used;
    add(fmt::format("engine{}.packets_sent", engine), counters.total(&PlaneCounters::packets_sent));
    add(fmt::format("engine{}.packets_received", engine),
        counters.total(&PlaneCounters::packets_received));
  }
  add("evs_used", evs.count());

  for (mrc::path::Plane plane = 0; plane < device.context().settings.planes(); ++plane) {
    for (const auto& counter : kByPlane) {
      add_sum(fmt::format("plane{}.{}", plane, counter.first),
              [&](const Counters& of) { return of.planes[plane].*counter.second; });
    }
    const mrc::engine::PortLosses losses = device.nic().losses(plane);
    add(fmt::format("plane{}.nic_missed", plane), losses.missed);
    add(fmt::format("plane{}.nic_no_buffer", plane), losses.no_buffer);
    add(fmt::format("plane{}.nic_errors", plane), losses.errors);
  }
  for (size_t cause = 0; cause < kDropNames.size(); ++cause) {
    add_sum(fmt::format("drop.{}", kDropNames[cause]),
            [&](const Counters& of) { return of.drops[cause]; });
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
              settings.planes(), static_cast<uint32_t>(device.context().profiles.back().size()),
              device.config().header_bytes(), device.config().engines()},
             info, size);
  });
}

MRC_EXPORT int mrc_ext_query_plane(ibv_context* context, uint32_t plane, mrc_ext_plane_info* info,
                                   size_t size) {
  return query_started(__func__, context, [&](mrc::engine::Device& device) {
    check_limit("plane", plane, 0, device.context().settings.planes() - 1);
    const auto index = static_cast<mrc::path::Plane>(plane);
    const mrc::engine::PortInfo& port = device.nic().info(index);
    copy_out({port.device.c_str(), port.driver.c_str(), port.mtu, port.speed_mbps,
              device.link_up(index) ? 1U : 0U},
             info, size);
  });
}

MRC_EXPORT int mrc_ext_query_counters(ibv_context* context, mrc_ext_counter* counters, int* count) {
  return query_started(__func__, context, [&](mrc::engine::Device& device) {
    const auto list = named_counters(device);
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
