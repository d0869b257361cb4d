#include "dpdk/ethdev_port.hpp"

#include <rte_dev.h>
#include <rte_ethdev.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/error.hpp"
#include "dpdk/eal.hpp"

namespace mrc::dpdk {
namespace {

using Kind = config::PortConfig::Kind;

std::string name_in(const std::string& devargs) { return devargs.substr(0, devargs.find(',')); }

std::string devargs_of(const config::PortConfig& port, path::Plane plane, unsigned ring_frames) {
  if (port.kind == Kind::kKernelInterface) {
    // 16 frames fill 17 pages exactly.
    return fmt::format("net_af_packet_mrc{},iface={},framesz={},blocksz={},framecnt={}", plane,
                       port.device, wire::kFrameCapacity, 16 * wire::kFrameCapacity, ring_frames);
  }
  if (is_memif(port) && port.device.find("bsize=") == std::string::npos) {
    return fmt::format("{},bsize={}", port.device, wire::kFrameCapacity);
  }
  return port.device;
}

uint16_t probe(const config::PortConfig& port, path::Plane plane) {
  // AF_PACKET's rings are locked in memory, so under a low limit only smaller ones fit.
  for (const unsigned ring_frames : {unsigned{EthdevPort::kDescriptors}, 256U, 64U}) {
    const std::string devargs = devargs_of(port, plane, ring_frames);
    if (port.kind != Kind::kPci) rte_dev_probe(devargs.c_str());
    uint16_t id = 0;
    if (rte_eth_dev_get_port_by_name(name_in(devargs).c_str(), &id) == 0) return id;
    if (port.kind != Kind::kKernelInterface) break;
  }
  constexpr std::array kRemedies{"bind it to vfio-pci and install its DPDK driver",
                                 "a kernel interface needs CAP_NET_RAW, and 1 MiB of `ulimit -l`",
                                 "check its arguments, and that its DPDK driver is installed"};
  throw Error(port.kind == Kind::kVirtual ? EINVAL : ENODEV, "cannot open port '{}': {}{}",
              port.device, kRemedies.at(static_cast<size_t>(port.kind)), recent_log());
}

}  // namespace

bool is_memif(const config::PortConfig& port) {
  return port.kind == Kind::kVirtual && port.device.starts_with("net_memif");
}

EthdevPort::EthdevPort(const config::PortConfig& config, path::Plane plane, MbufPool& pool,
                       const InterruptGate* gate)
    : id_(probe(config, plane)),
      gate_(gate),
      speed_from_link_(config.kind == Kind::kPci && config.speed_mbps == 0) {
  info_.device = name_in(config.device);
  info_.mtu = config.mtu;
  info_.speed_mbps = config.speed_mbps;
  configure(config, pool);
}

void EthdevPort::configure(const config::PortConfig& config, MbufPool& pool) {
  const auto check = [&](int result, const char* step) {
    if (result >= 0) return;
    throw Error(EIO, "port {}: cannot {}: {}{}", info_.device, step, errno_text(-result),
                recent_log());
  };
  rte_eth_dev_info device{};
  check(rte_eth_dev_info_get(id_, &device), "query it");
  info_.driver = device.driver_name;

  rte_eth_conf setup{};
  // Virtual devices report 1518 bytes and refuse a larger MTU, yet pass larger frames.
  if (config.kind == Kind::kPci) {
    if (config.mtu > device.max_mtu) {
      throw Error(EINVAL, "port {} cannot take an MTU of {}; set its mtu to {}", info_.device,
                  config.mtu, device.max_mtu);
    }
    setup.rxmode.mtu = config.mtu;
  }
  check(rte_eth_dev_configure(id_, 1, 1, &setup), "configure it");
  uint16_t receive_slots = kDescriptors;
  uint16_t transmit_slots = kDescriptors;
  check(rte_eth_dev_adjust_nb_rx_tx_desc(id_, &receive_slots, &transmit_slots), "size its rings");
  const auto socket = static_cast<unsigned>(rte_eth_dev_socket_id(id_));
  check(rte_eth_rx_queue_setup(id_, 0, receive_slots, socket, nullptr, pool.get()),
        "set up its receive ring");
  check(rte_eth_tx_queue_setup(id_, 0, transmit_slots, socket, nullptr),
        "set up its transmit ring");
  rte_ether_addr mac{};
  check(rte_eth_macaddr_get(id_, &mac), "read its MAC address");
  info_.mac = std::bit_cast<wire::MacAddress>(mac);
  if (const int result = start(); gate_ == nullptr) check(result, "start it");
  refresh_link();
}

int EthdevPort::start() {
  if (started_) return 0;
  const int result = rte_eth_dev_start(id_);
  started_ = result == 0;
  return result;
}

void EthdevPort::stop() {
  if (std::exchange(started_, false)) rte_eth_dev_stop(id_);
  info_.link_up = false;
}

void EthdevPort::refresh_link() {
  rte_eth_link link{};
  info_.link_up =
      started_ && rte_eth_link_get_nowait(id_, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
  if (speed_from_link_ && link.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN) {
    info_.speed_mbps = link.link_speed;
  }
}

size_t EthdevPort::receive(std::span<wire::Frame> frames, Instant now) {
  if (!usable()) {
    // Frames may be waiting behind the open gate, and their doorbell has rung already.
    look_again_at_ = info_.link_up ? now + 200us : kNever;
    return 0;
  }
  look_again_at_ = kNever;
  std::array<rte_mbuf*, kLargestBurst> mbufs;
  const uint16_t count = rte_eth_rx_burst(
      id_, 0, mbufs.data(), static_cast<uint16_t>(std::min(frames.size(), mbufs.size())));
  std::transform(mbufs.begin(), mbufs.begin() + count, frames.begin(), frame_of);
  frames_received_ += count;
  return count;
}

size_t EthdevPort::transmit(std::span<wire::Frame> frames, Instant /*now*/) {
  if (!usable()) return 0;
  std::array<rte_mbuf*, kLargestBurst> mbufs;
  size_t taken = 0;
  while (taken < frames.size()) {
    const auto count = static_cast<uint16_t>(std::min(frames.size() - taken, mbufs.size()));
    for (size_t i = 0; i < count; ++i) {
      const wire::Frame& frame = frames[taken + i];
      mbufs[i] = mbuf_of(frame);
      mbufs[i]->data_len = static_cast<uint16_t>(frame.size);
      mbufs[i]->pkt_len = frame.size;
    }
    const uint16_t sent = rte_eth_tx_burst(id_, 0, mbufs.data(), count);
    taken += sent;
    if (sent < count) break;
  }
  return taken;
}

}  // namespace mrc::dpdk
