#include "dpdk/ethdev_port.hpp"

#include <rte_bus_vdev.h>
#include <rte_dev.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <span>
#include <string>

#include "base/error.hpp"
#include "dpdk/eal.hpp"

namespace mrc::dpdk {
namespace {

using Kind = config::PortConfig::Kind;

std::optional<uint16_t> find_port(const config::PortConfig& port) {
  uint16_t id = 0;
  if (rte_eth_dev_get_port_by_name(port.name().c_str(), &id) != 0) return std::nullopt;
  return id;
}

// Returns the port's DPDK id. The EAL has already probed a PCI port, unless the application started
// DPDK.
uint16_t probe(const config::PortConfig& port) {
  std::string arguments = port.device;
  if (is_memif(port) && arguments.find("bsize=") == std::string::npos) {
    arguments += fmt::format(",bsize={}", wire::kFrameCapacity);
  }
  if (!find_port(port) && port.kind == Kind::kPci) {
    rte_dev_probe(arguments.c_str());
  } else if (!find_port(port)) {
    // In DPDK 24.11.8, rte_dev_probe() refuses 128 characters, which a memif's arguments exceed.
    const size_t comma = arguments.find(',');
    rte_vdev_init(port.name().c_str(), comma == std::string::npos ? "" : &arguments[comma + 1]);
  }
  const auto id = find_port(port);
  if (!id && port.kind == Kind::kPci) {
    throw Error(ENODEV,
                "DPDK has no driver that takes {}; install the NIC's librte-net package, which "
                "`apt search librte-net` lists{}",
                port.name(), recent_log());
  }
  if (!id) {
    throw Error(
        EINVAL,
        "cannot open port '{}': check its arguments, and that its DPDK driver is installed{}",
        port.device, recent_log());
  }
  // An owned port is left out of the application's own loops over ports.
  rte_eth_dev_owner owner{0, "mrc"};
  if (rte_eth_dev_owner_new(&owner.id) != 0 || rte_eth_dev_owner_set(*id, &owner) != 0) {
    throw Error(EBUSY, "port {} belongs to another part of this program; give mrc0 its own",
                port.name());
  }
  return *id;
}

}  // namespace

bool is_memif(const config::PortConfig& port) {
  return port.kind == Kind::kVirtual && port.device.starts_with("net_memif");
}

EthdevPort::EthdevPort(const config::DeviceConfig& device, path::Plane plane)
    : config_(device.ports[plane]),
      id_(probe(config_)),
      queue_count_(static_cast<uint16_t>(is_memif(config_) ? 1 : device.engines())),
      receive_slots_(config_.receive_descriptors),
      transmit_slots_(config_.transmit_descriptors) {
  info_.device = config_.name();
  info_.mtu = config_.mtu;
  speed_mbps_ = config_.speed_mbps;
  check(rte_eth_dev_info_get(id_, &device_info_), "query it");
  info_.driver = device_info_.driver_name;
  if (const uint16_t most = std::min(device_info_.max_rx_queues, device_info_.max_tx_queues);
      most < queue_count_) {
    throw Error(EINVAL, "port {} has queues for {} engines, not {}; list fewer cores", info_.device,
                most, queue_count_);
  }
  check(rte_eth_dev_adjust_nb_rx_tx_desc(id_, &receive_slots_, &transmit_slots_), "size its rings");
  info_.mac = read_mac();
}

EthdevPort::~EthdevPort() { stop(); }

void EthdevPort::check(int result, const char* step) const {
  if (result >= 0) return;
  throw Error(EIO, "port {}: cannot {}: {}{}", info_.device, step, errno_text(-result),
              recent_log());
}

wire::MacAddress EthdevPort::read_mac() const {
  rte_ether_addr mac{};
  check(rte_eth_macaddr_get(id_, &mac), "read its MAC address");
  return std::bit_cast<wire::MacAddress>(mac);
}

// Drivers round a ring up to a power of two.
size_t EthdevPort::frames_in_rings() const {
  return std::bit_ceil(size_t{receive_slots_}) + std::bit_ceil(size_t{transmit_slots_});
}

void EthdevPort::configure(uint32_t mtu, uint64_t receive_offloads) {
  // Link interrupts stay off. With them on, DPDK answers a link query from its cache, so a lost
  // interrupt, or one that cannot be enabled, would leave the link down for ever.
  rte_eth_conf features{};
  features.rxmode.mtu = mtu;
  features.rxmode.offloads = receive_offloads;
  // Each transmit queue is fed from one pool, with mbufs that nothing else refers to.
  features.txmode.offloads = device_info_.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
  const uint64_t hashable =
      device_info_.flow_type_rss_offloads & (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP);
  if (queue_count_ > 1 && hashable != 0) {
    features.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
    features.rx_adv_conf.rss_conf.rss_hf = hashable;
  }
  check(rte_eth_dev_configure(id_, queue_count_, queue_count_, &features), "configure it");
}

void EthdevPort::set_up_rings(Pools pools) {
  for (uint16_t queue = 0; queue < queue_count_; ++queue) {
    rte_mempool* pool = pools[queue]->get();
    // The pool is on the NIC's NUMA node, unless that node had no memory for it.
    const auto socket = static_cast<unsigned>(pool->socket_id);
    check(rte_eth_rx_queue_setup(id_, queue, receive_slots_, socket, nullptr, pool),
          "set up rx_descriptors");
    check(rte_eth_tx_queue_setup(id_, queue, transmit_slots_, socket, nullptr),
          "set up tx_descriptors");
  }
}

void EthdevPort::make_queues(Pools pools, EthdevQueues::Setup setup) {
  setup.port = id_;
  // memif and the PCI drivers at most read or write a descriptor, which start_eal() makes safe.
  setup.has_cancellation_points =
      !eal_is_ours() || (config_.kind == Kind::kVirtual && !is_memif(config_));
  if (queue_count_ < pools.size()) setup.shared_transmit = &shared_transmit_;
  for (const auto& pool : pools) {
    const auto engine = static_cast<uint16_t>(queues_.size());
    setup.receives = engine < queue_count_;
    setup.queue = setup.receives ? engine : 0;
    setup.pool = pool.get();
    queues_.emplace_back(link_, setup);
    setup.kernel_frames = nullptr;
  }
}

int EthdevPort::start() {
  if (started_) return 0;
  const int result = rte_eth_dev_start(id_);
  started_ = result == 0;
  return result;
}

void EthdevPort::stop() {
  link_ = false;
  if (started_.exchange(false)) rte_eth_dev_stop(id_);
}

std::optional<rte_eth_link> EthdevPort::read_link() const {
  rte_eth_link link{};
  if (!started_ || rte_eth_link_get_nowait(id_, &link) != 0 || link.link_status != RTE_ETH_LINK_UP)
    return std::nullopt;
  return link;
}

std::optional<engine::PortLosses> EthdevPort::read_losses() const {
  rte_eth_stats counts{};
  if (rte_eth_stats_get(id_, &counts) != 0) return std::nullopt;
  return engine::PortLosses{counts.imissed, counts.rx_nombuf, counts.ierrors + counts.oerrors};
}

}  // namespace mrc::dpdk
