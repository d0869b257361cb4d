#include "dpdk/pci_port.hpp"

#include <net/if.h>
#include <rte_version.h>

#include <algorithm>
#include <array>
#include <bit>
#include <exception>
#include <functional>
#include <numeric>
#include <string_view>
#include <thread>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "dpdk/flow_rules.hpp"
#include "dpdk/receive_filters.hpp"

namespace mrc::dpdk {
namespace {

// A driver needs at most this many bytes of a buffer beyond the MTU, for the Ethernet header, two
// VLAN tags, the FCS and its own use.
constexpr uint32_t kMostFraming = 64;
// igb and ixgbe use whole KiB of a buffer, and chain a second one to a frame that overflows those.
constexpr uint32_t kBufferGranule = 1024;

// A driver may keep this many mbufs beside its ring, to refill it in bulk.
constexpr size_t kSpareMbufs = 128;

constexpr Duration kResetInterval = 1s;
constexpr Duration kLongestWaitForControl = 1s;
// The last acknowledgements may still be in the transmit ring, which stopping the port empties.
constexpr Duration kDrainTime = 10ms;

constexpr std::array kEvents{RTE_ETH_EVENT_INTR_LSC,        RTE_ETH_EVENT_INTR_RESET,
                             RTE_ETH_EVENT_ERR_RECOVERING,  RTE_ETH_EVENT_RECOVERY_SUCCESS,
                             RTE_ETH_EVENT_RECOVERY_FAILED, RTE_ETH_EVENT_INTR_RMV};

uint32_t largest_mtu(const rte_eth_dev_info& device_info) {
  // A driver that leaves max_mtu at 65535 gives its limit as a frame size.
  uint32_t mtu = device_info.max_rx_pktlen > device_info.max_mtu
                     ? device_info.max_mtu
                     : device_info.max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN;
#if RTE_VERSION < RTE_VERSION_NUM(23, 7, 0, 0)
  // This gve accepts any MTU of its network, yet cannot chain its receive buffers of 4096 bytes.
  if (std::string_view(device_info.driver_name) == "net_gve")
    mtu = std::min(mtu, 4096 - kMostFraming);
#endif
  return mtu;
}

std::vector<std::unique_lock<EthdevQueues>> lock_all(std::deque<EthdevQueues>& queues) {
  return {queues.begin(), queues.end()};
}

}  // namespace

PciPort::PciPort(const config::DeviceConfig& device, path::Plane plane, PortMonitor& monitor)
    : EthdevPort(device, plane),
      settings_(device.transport),
      header_bytes_(device.header_bytes()),
      plane_(plane),
      monitor_(monitor),
      framing_{std::min(config_.mtu, largest_mtu(device_info_))} {
  if (std::array<char, IF_NAMESIZE> name{};
      if_indextoname(device_info_.if_index, name.data()) != nullptr) {
    // Configuring such a port sets the kernel interface's MTU, so the port asks for the MTU that
    // the interface already has.
    framing_.mtu = shared_with_kernel_.emplace(name.data()).mtu().value_or(framing_.mtu);
  }
  if (const uint32_t least = wire::kMinPathMtu + header_bytes_; framing_.mtu < least) {
    throw Error(EINVAL, "port {} has an MTU of {}; raise it to {} or more", info_.device,
                framing_.mtu, least);
  }
}

PciPort::~PciPort() {
  for (const rte_eth_event_type event : kEvents)
    rte_eth_dev_callback_unregister(id_, event, on_event, this);
}

MbufPool::Needs PciPort::needs() const {
  const size_t buffer = RTE_ALIGN_CEIL(framing_.mtu + kMostFraming, kBufferGranule);
  return {.frames = frames_in_rings(),
          .frame_size = std::max(wire::kFrameCapacity, buffer),
          .socket = rte_eth_dev_socket_id(id_),
          .thread_safe = true};
}

// A NIC may refuse an MTU that it advertises: a virtual function is limited by its physical
// function, and some drivers need scatter for large frames. Scatter is tried second, because it
// slows bursts.
std::vector<PciPort::Framing> PciPort::framings_to_try() const {
  std::vector<uint32_t> mtus{framing_.mtu};
  for (uint32_t payload = wire::kMaxPathMtu; !shared_with_kernel_ && payload >= 1024;
       payload /= 2) {
    if (payload + header_bytes_ < framing_.mtu) mtus.push_back(payload + header_bytes_);
  }
  std::vector<Framing> framings;
  for (const uint32_t mtu : mtus) {
    framings.push_back({mtu, false});
    if ((device_info_.rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER) != 0)
      framings.push_back({mtu, true});
  }
  return framings;
}

void PciPort::open(Pools pools) {
  pools_ = pools;
  for (const rte_eth_event_type event : kEvents)
    check(rte_eth_dev_callback_register(id_, event, on_event, this), "register for its events");
  if (shared_with_kernel_) isolate_port(id_, info_.device);

  const unsigned free_mbufs = rte_mempool_avail_count(pools[0]->get());
  std::optional<Error> refusal;
  const std::vector<Framing> framings = framings_to_try();
  const auto taken = std::ranges::find_if(framings, [&](const Framing& framing) {
    try {
      bring_up(framing);
      return true;
    } catch (const Error& error) {
      if (!refusal) refusal = error;
      return false;
    }
  });
  if (taken == framings.end()) throw Error(*refusal);
  if (taken->mtu < framing_.mtu) {
    log::warn(fmt::format("{}; it runs with an MTU of {} in place of {}", refusal->what(),
                          taken->mtu, framing_.mtu));
  }
  framing_ = *taken;
  fit_rings_to_pool(free_mbufs);
  info_.mtu = std::min(config_.mtu, framing_.mtu);

  if (shared_with_kernel_)
    kernel_frames_.emplace(*shared_with_kernel_, FrameFilter{}, info_.mtu, config_.vlan, 256);
  make_queues(pools, {.ring_size = receive_slots_,
                      .may_be_locked = true,
                      .has_vlan = config_.vlan != 0,
                      .kernel_frames = kernel_frames_ ? &*kernel_frames_ : nullptr});
  choose_frames_to_receive();
  refresh_link();
}

void PciPort::bring_up(const Framing& framing) {
  uint64_t offloads = framing.scatter ? RTE_ETH_RX_OFFLOAD_SCATTER : 0;
  if (config_.vlan != 0 && !shared_with_kernel_)
    offloads |= device_info_.rx_offload_capa & RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
  configure(framing.mtu, offloads);
  if (!shared_with_kernel_) {
    // ENA and gve tell the device its MTU in this call only.
    const int result = rte_eth_dev_set_mtu(id_, static_cast<uint16_t>(framing.mtu));
    if (result != -ENOTSUP) check(result, "set its MTU");
  }
  set_up_rings(pools_);
  check(start(), "start it");
}

// Some drivers fill several rings for one receive queue: vmxnet3 two, and bnxt more with scatter.
// That would leave no mbufs to send from, so the queue is halved until it takes only its share.
void PciPort::fit_rings_to_pool(unsigned free_before_start) {
  const size_t allowed = std::bit_ceil(size_t{receive_slots_}) + kSpareMbufs;
  while (rte_mempool_avail_count(pools_[0]->get()) + allowed < free_before_start) {
    uint16_t half = receive_slots_ / 2;
    check(rte_eth_dev_adjust_nb_rx_tx_desc(id_, &half, nullptr), "size its rings");
    if (half == 0 || half >= receive_slots_) return;
    stop();
    receive_slots_ = half;
    bring_up(framing_);
  }
}

void PciPort::choose_frames_to_receive() {
  if (shared_with_kernel_) return steer_own_traffic(id_, info_.device, settings_, queue_count_);
  // The ports of `mrc switch` have no address, and answer for whichever gateway is sought.
  std::vector<wire::IpAddress> addresses;
  if (settings_.address.is_unicast()) {
    addresses = {settings_.address, wire::link_local_address(info_.mac)};
    if (const auto& own = settings_.port_addresses.at(plane_).own) addresses.push_back(*own);
  }
  set_receive_filters(id_, addresses, config_.vlan);
  turn_off_pause_frames(id_);
}

// This callback runs on a driver's thread, which may hold the driver's locks, so it only records
// the event.
int PciPort::on_event(uint16_t /*id*/, rte_eth_event_type event, void* port, void* /*result*/) {
  auto& self = *static_cast<PciPort*>(port);
  if (self.health_ == Health::kGone) return 0;
  switch (event) {
    case RTE_ETH_EVENT_INTR_RESET: self.health_ = Health::kNeedsReset; break;
    case RTE_ETH_EVENT_ERR_RECOVERING: self.health_ = Health::kRecovering; break;
    case RTE_ETH_EVENT_RECOVERY_SUCCESS: self.health_ = Health::kRecovered; break;
    case RTE_ETH_EVENT_RECOVERY_FAILED:
    case RTE_ETH_EVENT_INTR_RMV: self.health_ = Health::kFailed; break;
    default: break;  // Many drivers report a change of link even with link interrupts off.
  }
  if (self.health_ != Health::kWorking) self.link_ = false;
  self.monitor_.check_soon(self);
  return 0;
}

void PciPort::refresh_link() {
  const std::lock_guard held(control_);
  apply_health_change();
  const auto link = health_ == Health::kWorking ? read_link() : std::nullopt;
  if (link && config_.speed_mbps == 0 && link->link_speed != RTE_ETH_SPEED_NUM_UNKNOWN)
    speed_mbps_ = link->link_speed;
  if (!shared_with_kernel_) watch_transmit(link.has_value());
  link_ = link && health_ == Health::kWorking;  // An event may have come during the query.
}

// The first sample is taken before the engines see the link. The frames with which they announce
// the port therefore count as offered, and test the NIC even if no QP sends.
void PciPort::watch_transmit(bool has_link) {
  const Instant now = std::chrono::steady_clock::now();
  if (!has_link) return watchdog_.clear();
  if (link_ && now < next_watchdog_sample_) return;
  next_watchdog_sample_ = now + TransmitWatchdog::kInterval;

  const auto total = [this](auto counter) {
    return std::transform_reduce(queues_.begin(), queues_.end(), uint64_t{0}, std::plus(),
                                 std::mem_fn(counter));
  };
  // The counters of a port that is receiving are not read, which saves a firmware command.
  const uint64_t received = total(&EthdevQueues::frames_received);
  const bool is_receiving = std::exchange(frames_received_, received) != received && link_;
  rte_eth_stats counts{};
  if (is_receiving || rte_eth_stats_get(id_, &counts) != 0) return watchdog_.clear();
  if (!watchdog_.is_stuck({counts.opackets, total(&EthdevQueues::frames_offered)})) return;
  log::warn(fmt::format("port {} has a link but sends nothing, so it needs a reset", info_.device));
  watchdog_.clear();
  Health working = Health::kWorking;
  health_.compare_exchange_strong(working, Health::kNeedsReset);
}

// Each step is marked as done before it is taken, so that an event during the step is not lost.
void PciPort::apply_health_change() {
  const auto advance = [this](Health from, Health to) {
    return health_.compare_exchange_strong(from, to);
  };
  if (advance(Health::kFailed, Health::kGone)) {
    log::error(
        fmt::format("port {} has failed or was removed, so plane {} stays down; check the NIC, "
                    "and restart the program",
                    info_.device, plane_));
  } else if (advance(Health::kRecovered, Health::kWorking)) {
    log::warn(fmt::format("port {} has recovered from a reset of its NIC", info_.device));
    choose_frames_to_receive();
  } else if (std::chrono::steady_clock::now() >= next_reset_ &&
             advance(Health::kNeedsReset, Health::kWorking)) {
    try {
      reset();
      reset_failed_ = false;
      log::warn(fmt::format("port {} has been reset", info_.device));
    } catch (const std::exception& error) {
      advance(Health::kWorking, Health::kNeedsReset);
      if (!std::exchange(reset_failed_, true))
        log::error(
            fmt::format("{}; plane {} stays down until a reset works", error.what(), plane_));
    }
    next_reset_ = std::chrono::steady_clock::now() + kResetInterval;
  }
}

void PciPort::reset() {
  const auto no_bursts = lock_all(queues_);
  stop();
  // If a driver has no reset, as with igb's virtual function, stopping the port has the same
  // effect.
  if (const int result = rte_eth_dev_reset(id_); result != -ENOTSUP) check(result, "reset it");
  restore_mac();
  bring_up(framing_);
  choose_frames_to_receive();
}

// A virtual function may come back with another MAC address, but the peers and the QPs' prebuilt
// headers have the old address.
void PciPort::restore_mac() {
  if (read_mac() == info_.mac) return;
  auto mac = std::bit_cast<rte_ether_addr>(info_.mac);
  check(rte_eth_dev_default_mac_addr_set(id_, &mac), "give it its former MAC address");
}

// While the port is being reset, this returns the counts that were last read.
engine::PortLosses PciPort::losses() {
  // The timeout uses the system clock, because TSan does not intercept the steady clock's call.
  const std::unique_lock held(control_, std::chrono::system_clock::now() + kLongestWaitForControl);
  if (held && health_ == Health::kWorking) update_losses();
  const std::lock_guard reading(losses_mutex_);
  return losses_;
}

void PciPort::update_losses() {
  const auto read = read_losses();
  if (!read) return;
  const std::lock_guard writing(losses_mutex_);
  using engine::PortLosses;
  for (const auto counter : {&PortLosses::missed, &PortLosses::no_buffer, &PortLosses::errors}) {
    const uint64_t count = (*read).*counter;
    const uint64_t before = std::exchange(last_read_.*counter, count);
    losses_.*counter += count >= before ? count - before : count;
  }
}

// Closing lets the driver undo what outlives the process, such as mlx5's socket in /var/tmp.
void PciPort::close() {
  const std::unique_lock held(control_, std::chrono::system_clock::now() + kLongestWaitForControl);
  if (!held || health_.exchange(Health::kGone) == Health::kRecovering) return;
  std::this_thread::sleep_for(kDrainTime);
  const auto no_bursts = lock_all(queues_);
  stop();
  rte_eth_dev_close(id_);
}

}  // namespace mrc::dpdk
