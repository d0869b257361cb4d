#include "perf/common/endpoint.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>

#include <bit>
#include <functional>
#include <random>
#include <string>
#include <utility>

#include "base/error.hpp"
#include "base/units.hpp"
#include "perf/common/clock.hpp"
#include "perf/common/tcp.hpp"

namespace mrc::perf {
namespace {

void check(bool succeeded, const char* step) {
  if (!succeeded) throw Error(errno, "cannot {}: {}", step, mrc_ext_last_error());
}

// Passes the device's settings to libmrc, which reads them from the environment. The tool reports
// failed calls itself, so libmrc need not log them too.
void pass_settings(const Options& options) {
  if (!options.config.empty()) setenv("MRC_CONFIG", options.config.c_str(), 1);
  if (!options.cores.empty()) setenv("MRC_CORES", options.cores.c_str(), 1);
  if (!options.pcap.empty()) setenv("MRC_PCAP", options.pcap.c_str(), 1);
  if (!options.faults.empty()) {
    setenv("MRC_FAULT", fmt::format("{}", fmt::join(options.faults, ";")).c_str(), 1);
  }
  mrc_ext_log_failed_calls(0);
}

auto capacities(const Options& options) {
  decltype(mrc_qp_init_attr::cap) room{};
  room.max_send_wr = options.tx_depth + Endpoint::kSpareSlots;
  room.max_recv_wr = (options.immediates ? options.rx_depth : 0) + Endpoint::kSpareSlots;
  room.max_send_sge = 1;
  room.max_inline_data = options.inline_size;
  return room;
}

}  // namespace

Endpoint::Endpoint(const Options& options)
    : options_(options),
      device_name_(options.device.empty() ? "mrc0" : options.device),
      completions_(options.poll_batch) {
  pass_settings(options);
  open_device();
  create_cq();
  create_qps();
  // The ports' MTU is certain only now that the ports have started.
  ibv_port_attr port{};
  check(ibv_query_port(verbs_.get(), 1, &port) == 0, "query the port");
  largest_mtu_ = 128U << port.active_mtu;
  if (options.mtu > largest_mtu_) {
    throw Error(
        EINVAL,
        "--mtu {} needs ports with an MTU of {}, headers included; raise theirs or use -m {}",
        options.mtu, options.mtu + info_.header_bytes, largest_mtu_);
  }
  if (options.mtu != 0) largest_mtu_ = options.mtu;
}

void Endpoint::open_device() {
  int count = 0;
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(ibv_get_device_list(&count),
                                                                  ibv_free_device_list);
  for (ibv_device* device : std::span(list.get(), static_cast<size_t>(count))) {
    if (device_name_ != ibv_get_device_name(device)) continue;
    verbs_.reset(ibv_open_device(device));
    check(verbs_ != nullptr, "open the device");
  }
  mrc_device_attr attributes{};
  int is_mrc = 0;
  if (!verbs_ || mrc_query_device(verbs_.get(), &attributes, &is_mrc) != 0 || is_mrc == 0) {
    throw Error(EINVAL, "--ib-dev: there is no MRC device '{}'; use mrc0", device_name_);
  }
  pd_.reset(ibv_alloc_pd(verbs_.get()));
  check(pd_ != nullptr, "use the device");

  check(mrc_ext_query_device(verbs_.get(), &info_, sizeof info_) == 0, "start the device");
  ibv_gid gid{};
  check(ibv_query_gid(verbs_.get(), 1, static_cast<int>(options_.gid_index), &gid) == 0,
        "read the GID");
  identity_.address = std::bit_cast<wire::IpAddress>(gid);
  identity_.first_psn = std::random_device()() & 0xFFFFFF;
}

void Endpoint::create_cq() {
  context_.reset(mrc_create_context(verbs_.get(), nullptr));
  check(context_ != nullptr, "make a context");
  if (options_.events) {
    mrc_comp_channel* channel = nullptr;
    check(mrc_create_comp_channel(context_.get(), &channel) == 0, "make a completion channel");
    channel_.reset(channel);
  }

  const auto room = capacities(options_);
  const uint32_t entries = options_.qps * (room.max_send_wr + room.max_recv_wr);
  cq_.reset(mrc_create_cq(context_.get(), static_cast<int>(entries), nullptr, channel_.get(), 0));
  check(cq_ != nullptr, "make a CQ as large as -q, -t and -r ask");
}

void Endpoint::destroy_qps() {
  qps_.clear();
  identity_.qpns.clear();
}

void Endpoint::create_qps() {
  mrc_qp_init_attr init{};
  init.pd = pd_.get();
  init.cap = capacities(options_);
  init.send_cq = init.recv_cq = cq_.get();

  ibv_qp_attr initial{};
  initial.qp_state = IBV_QPS_INIT;
  initial.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
  for (size_t index = 0; index < options_.qps + options_.idle_qps; ++index) {
    if (index == options_.qps) init.cap = {};
    mrc_qp* qp = qps_.emplace_back(mrc_create_qp(context_.get(), &init), mrc_destroy_qp).get();
    check(qp != nullptr && mrc_get_qpn(qp, &identity_.qpns.emplace_back()) == 0 &&
              mrc_modify_qp(qp, &initial, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS, nullptr, 0) == 0,
          "make a QP");
    for (uint32_t i = 0; i < init.cap.max_recv_wr; ++i) post_receive(index);
  }
}

std::vector<std::string> Endpoint::await_planes(const std::function<void()>& meanwhile) const {
  constexpr Duration kLinkTime = 3s;
  // A NIC's link may train for this long after DPDK resets it.
  constexpr Duration kTrainingTime = 15s;
  const bool trains = config::parse_pci_address(planes().front().device).has_value();
  for (const Instant start = now();; wait_for(-1, 0, 2ms)) {
    meanwhile();
    std::vector<std::string> down;
    for (const mrc_ext_plane_info& plane : planes()) {
      if (plane.link_up == 0) down.emplace_back(plane.device);
    }
    const bool none = down.size() == info_.planes;
    const Duration timeout = none && trains ? kTrainingTime : kLinkTime;
    if (!down.empty() && now() - start < timeout) continue;
    if (!none) return down;
    throw Error(ENETDOWN,
                "no plane has a link after {} s ({}); check the cables and the peer's ports",
                timeout / 1s, fmt::join(down, ", "));
  }
}

void Endpoint::await_next_hops(const wire::IpAddress& peer,
                               const std::function<void()>& meanwhile) const {
  // Another process of this host is reached without a next hop.
  if (peer == identity().address) return;
  const auto gid = std::bit_cast<ibv_gid>(peer);
  const Instant end = now() + 1s;
  const auto is_seeking = [&](uint32_t plane) {
    mrc_ext_probe_result found{};
    check(mrc_ext_probe_plane(verbs_.get(), &gid, plane, 0, 0, &found) == 0, "find a next hop");
    return planes()[plane].link_up != 0 && found.has_next_hop == 0;
  };
  for (uint32_t plane = 0; plane < info_.planes; ++plane) {
    for (; is_seeking(plane) && now() < end; wait_for(-1, 0, 1ms)) meanwhile();
  }
}

void Endpoint::probe(std::span<mrc_ext_probe> burst, Duration timeout) const {
  check(mrc_ext_probe_burst(verbs_.get(), burst.data(), burst.size(),
                            static_cast<uint32_t>(timeout / 1ms)) == 0,
        "probe the planes");
}

uint64_t Endpoint::run_bare_link(bool send, std::span<uint8_t> buffer, uint32_t payload,
                                 Duration time) {
  uint64_t bytes = 0;
  check(mrc_ext_run_bare_link(qps_[0].get(), send ? 1 : 0, buffer.data(), buffer.size(), payload,
                              static_cast<uint32_t>(time / 1us), &bytes) == 0,
        "run the bare link");
  return bytes;
}

size_t Endpoint::bounce_bare_link(std::span<uint8_t> message, Duration time,
                                  std::span<uint32_t> round_trips) {
  size_t count = round_trips.size();
  check(
      mrc_ext_bounce_bare_link(qps_[0].get(), message.data(), static_cast<uint32_t>(message.size()),
                               static_cast<uint32_t>(time / 1us), round_trips.data(), &count) == 0,
      "run the bare link");
  return count;
}

void Endpoint::connect(const Remote& remote, uint32_t mtu, size_t first) {
  ibv_qp_attr attr{};
  attr.path_mtu = static_cast<ibv_mtu>(std::countr_zero(mtu / 128));
  attr.rq_psn = remote.first_psn;
  attr.sq_psn = identity_.first_psn;
  attr.ah_attr.is_global = 1;
  attr.ah_attr.port_num = 1;
  attr.ah_attr.grh.dgid = std::bit_cast<ibv_gid>(remote.address);
  attr.ah_attr.grh.sgid_index = static_cast<uint8_t>(options_.gid_index);
  attr.ah_attr.grh.hop_limit = static_cast<uint8_t>(options_.hop_limit);
  attr.ah_attr.grh.traffic_class = static_cast<uint8_t>(options_.traffic_class);
  attr.timeout = static_cast<uint8_t>(options_.qp_timeout);
  attr.retry_cnt = static_cast<uint8_t>(options_.retry_count);
  for (size_t index = 0; index < remote.qpns.size(); ++index) {
    const auto step = [&](ibv_qp_state state, int mask) {
      attr.qp_state = state;
      check(
          mrc_modify_qp(qps_.at(first + index).get(), &attr, IBV_QP_STATE | mask, nullptr, 0) == 0,
          "connect a QP");
    };
    attr.dest_qp_num = remote.qpns.at(index);
    step(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN);
    step(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT);
  }
}

std::vector<mrc_ext_plane_info> Endpoint::planes() const {
  std::vector<mrc_ext_plane_info> planes(info_.planes);
  for (uint32_t plane = 0; plane < info_.planes; ++plane) {
    check(mrc_ext_query_plane(verbs_.get(), plane, &planes[plane], sizeof planes[plane]) == 0,
          "query a plane");
  }
  return planes;
}

Counters Endpoint::counters() const {
  int count = 0;
  mrc_ext_query_counters(verbs_.get(), nullptr, &count);
  std::vector<mrc_ext_counter> list(static_cast<size_t>(count));
  check(mrc_ext_query_counters(verbs_.get(), list.data(), &count) == 0, "read the counters");
  Counters counters;
  for (const mrc_ext_counter& counter : list) counters[counter.name] = counter.value;
  return counters;
}

mrc_ext_traffic Endpoint::traffic() const {
  mrc_ext_traffic traffic{};
  check(mrc_ext_query_traffic(verbs_.get(), &traffic, sizeof traffic) == 0, "read the counters");
  return traffic;
}

void Endpoint::post(size_t qp, ibv_send_wr& first) {
  ibv_send_wr* refused = nullptr;
  if (const int error = mrc_post_send(qps_[qp].get(), &first, &refused); error != 0) {
    throw Error(EIO, "cannot post a write: {}", errno_text(error));
  }
}

void Endpoint::post_receive(size_t qp) {
  ibv_recv_wr request{};
  request.wr_id = qp;
  ibv_recv_wr* refused = nullptr;
  if (const int error = mrc_post_recv(qps_[qp].get(), &request, &refused); error != 0) {
    throw Error(EIO, "cannot post a receive: {}", errno_text(error));
  }
}

uint64_t Endpoint::bytes_received(size_t qp) const {
  mrc_ext_qp_info info{};
  check(mrc_ext_query_qp(qps_[qp].get(), &info, sizeof info) == 0, "query a QP");
  return info.bytes_received;
}

void Endpoint::abandon(size_t qp) {
  ibv_qp_attr attr{};
  attr.qp_state = IBV_QPS_ERR;
  check(mrc_modify_qp(qps_[qp].get(), &attr, IBV_QP_STATE, nullptr, 0) == 0, "stop a QP");
}

std::span<const ibv_wc> Endpoint::poll_once() {
  const int count =
      mrc_poll_cq(cq_.get(), static_cast<int>(completions_.size()), completions_.data());
  if (count < 0) throw Error(EIO, "cannot poll the CQ: {}", errno_text(-count));
  return std::span(completions_).first(static_cast<size_t>(count));
}

std::span<const ibv_wc> Endpoint::poll(Duration may_sleep) {
  const auto found = poll_once();
  if (!found.empty() || !options_.events || may_sleep <= 0ns) return found;
  if (std::exchange(armed_, true)) {
    await_event(may_sleep);
  } else {
    check(mrc_req_notify_cq(cq_.get(), 0) == 0, "ask for a completion event");
  }
  return poll_once();
}

void Endpoint::await_event(Duration at_most) {
  int fd = -1;
  mrc_get_comp_channel_fd(channel_.get(), &fd);
  mrc_cq* cq = nullptr;
  if (!wait_for(fd, POLLIN, at_most) || mrc_get_cq_event(channel_.get(), &cq, nullptr) != 0) return;
  mrc_ack_cq_events(cq, 1);
  armed_ = false;
}

}  // namespace mrc::perf
