#include "dpdk/ethdev_port.hpp"

#include <net/if.h>
#include <rte_dev.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <span>
#include <string>

#include "base/error.hpp"
#include "dpdk/eal.hpp"
#include "dpdk/flow_rules.hpp"

namespace mrc::dpdk {
namespace {

using Kind = config::PortConfig::Kind;

// The most that a driver wants in a buffer beyond the MTU: Ethernet, two tags, the FCS, its own.
constexpr size_t kMostFraming = 64;

std::optional<uint16_t> find_port(const config::PortConfig& port) {
  uint16_t id = 0;
  if (rte_eth_dev_get_port_by_name(port.name().c_str(), &id) != 0) return std::nullopt;
  return id;
}

// A PCI port is there already, unless the application started DPDK.
uint16_t probe(const config::PortConfig& port) {
  std::string arguments = port.device;
  if (is_memif(port) && arguments.find("bsize=") == std::string::npos) {
    arguments += fmt::format(",bsize={}", wire::kFrameCapacity);
  }
  if (!find_port(port)) rte_dev_probe(arguments.c_str());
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

bool is_memif_client(const config::PortConfig& port) {
  const auto has = [&](const char* argument) {
    return port.device.find(argument) != std::string::npos;
  };
  return is_memif(port) && !has("role=server") && !has("role=master");
}

EthdevPort::EthdevPort(const config::DeviceConfig& device, path::Plane plane,
                       const InterruptGate* gate)
    : config_(device.ports[plane]),
      settings_(device.transport),
      gate_(gate),
      id_(probe(config_)),
      queue_count_(static_cast<uint16_t>(is_memif(config_) ? 1 : device.engines())),
      receive_slots_(config_.receive_descriptors),
      transmit_slots_(config_.transmit_descriptors) {
  info_.device = config_.name();
  check(rte_eth_dev_info_get(id_, &abilities_), "query it");
  info_.driver = abilities_.driver_name;
  info_.speed_mbps = config_.speed_mbps;
  if (std::array<char, IF_NAMESIZE> name{};
      config_.kind == Kind::kPci && if_indextoname(abilities_.if_index, name.data()) != nullptr) {
    shared_with_kernel_.emplace(name.data());
  }
  if (const uint16_t most = std::min(abilities_.max_rx_queues, abilities_.max_tx_queues);
      most < queue_count_) {
    throw Error(EINVAL, "port {} has queues for {} engines, not {}; list fewer cores", info_.device,
                most, queue_count_);
  }
  choose_mtu();
  configure();
}

EthdevPort::~EthdevPort() {
  rte_eth_dev_callback_unregister(id_, RTE_ETH_EVENT_INTR_LSC, on_link_event, this);
  stop();
}

void EthdevPort::check(int result, const char* step) const {
  if (result >= 0) return;
  throw Error(EIO, "port {}: cannot {}: {}{}", info_.device, step, errno_text(-result),
              recent_log());
}

void EthdevPort::choose_mtu() {
  info_.mtu = config_.mtu;
  // Virtual devices report 1518 bytes and refuse a larger MTU, yet pass larger frames.
  if (config_.kind != Kind::kPci) return;
  hardware_mtu_ = std::min<uint32_t>(config_.mtu, abilities_.max_mtu);
  // Configuring such a port sets the kernel's MTU, which is not ours to change.
  if (shared_with_kernel_) hardware_mtu_ = shared_with_kernel_->mtu().value_or(hardware_mtu_);
  info_.mtu = std::min(config_.mtu, hardware_mtu_);
}

rte_eth_conf EthdevPort::choose_features() const {
  rte_eth_conf features{};
  features.rxmode.mtu = hardware_mtu_;
  // Each transmit queue is fed from one pool, with mbufs that nothing else refers to.
  features.txmode.offloads = abilities_.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
  const uint64_t hashable = abilities_.flow_type_rss_offloads & (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP);
  if (queue_count_ > 1 && hashable != 0) {
    features.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
    features.rx_adv_conf.rss_conf.rss_hf = hashable;
  }
  // The gate holds up the thread that would deliver link events.
  const bool tells_link = (*abilities_.dev_flags & RTE_ETH_DEV_INTR_LSC) != 0;
  features.intr_conf.lsc = config_.kind == Kind::kPci && tells_link && gate_ == nullptr ? 1 : 0;
  return features;
}

void EthdevPort::configure() {
  if (shared_with_kernel_) isolate_port(id_, info_.device);
  const rte_eth_conf features = choose_features();
  check(rte_eth_dev_configure(id_, queue_count_, queue_count_, &features), "configure it");
  check(rte_eth_dev_adjust_nb_rx_tx_desc(id_, &receive_slots_, &transmit_slots_), "size its rings");
  rte_ether_addr mac{};
  check(rte_eth_macaddr_get(id_, &mac), "read its MAC address");
  info_.mac = std::bit_cast<wire::MacAddress>(mac);
  if (features.intr_conf.lsc != 0) {
    check(rte_eth_dev_callback_register(id_, RTE_ETH_EVENT_INTR_LSC, on_link_event, this),
          "follow its link");
  }
}

PhysicalPort::Needs EthdevPort::needs() const {
  if (is_memif(config_)) return {};  // it copies
  // Drivers round a ring up to a power of two, and a buffer down to a multiple of 128 bytes.
  return {std::bit_ceil(size_t{receive_slots_}) + std::bit_ceil(size_t{transmit_slots_}),
          std::max(wire::kFrameCapacity, (hardware_mtu_ + kMostFraming + 127) / 128 * 128),
          config_.kind == Kind::kPci ? rte_eth_dev_socket_id(id_) : SOCKET_ID_ANY};
}

void EthdevPort::set_up_rings(uint16_t queue, rte_mempool* pool) {
  // The pool is on the NIC's node, unless that has no memory for us.
  const auto socket = static_cast<unsigned>(pool->socket_id);
  check(rte_eth_rx_queue_setup(id_, queue, receive_slots_, socket, nullptr, pool),
        "set up rx_descriptors");
  check(rte_eth_tx_queue_setup(id_, queue, transmit_slots_, socket, nullptr),
        "set up tx_descriptors");
}

void EthdevPort::open(std::span<const std::unique_ptr<MbufPool>> pools) {
  if (shared_with_kernel_) kernel_frames_.emplace(*shared_with_kernel_, info_.mtu, 256);
  for (const auto& pool : pools) {
    const auto engine = static_cast<uint16_t>(queues_.size());
    const bool has_own = engine < queue_count_;
    if (has_own) set_up_rings(engine, pool->get());
    queues_.emplace_back(
        link_, EthdevQueues::Setup{
                   .port = id_,
                   .queue = has_own ? engine : uint16_t{0},
                   .pool = pool.get(),
                   .receives = has_own,
                   .ring_size = config_.kind == Kind::kPci ? receive_slots_ : uint16_t{0},
                   .gate = is_memif(config_) ? gate_ : nullptr,
                   .shared_transmit = queue_count_ < pools.size() ? &shared_transmit_ : nullptr,
                   .kernel_frames = engine == 0 && kernel_frames_ ? &*kernel_frames_ : nullptr});
  }
  if (const int result = start(); !is_memif_client(config_)) check(result, "start it");
  if (config_.kind == Kind::kPci) choose_frames_to_receive();
  refresh_link();
}

void EthdevPort::choose_frames_to_receive() {
  if (shared_with_kernel_) return steer_own_traffic(id_, info_.device, settings_, queue_count_);
  // Not every driver has these. Neighbour discovery is multicast.
  rte_eth_promiscuous_disable(id_);
  rte_eth_allmulticast_enable(id_);
  // A paused port would hold up every QP for the sake of one, and hide the congestion.
  if (rte_eth_fc_conf pause{};
      rte_eth_dev_flow_ctrl_get(id_, &pause) == 0 && pause.mode != RTE_ETH_FC_NONE) {
    pause.mode = RTE_ETH_FC_NONE;
    rte_eth_dev_flow_ctrl_set(id_, &pause);
  }
}

int EthdevPort::start() {
  if (started_) return 0;
  const int result = rte_eth_dev_start(id_);
  started_ = result == 0;
  return result;
}

void EthdevPort::stop() {
  if (started_.exchange(false)) rte_eth_dev_stop(id_);
  link_ = false;
}

std::optional<rte_eth_link> EthdevPort::read_link() const {
  rte_eth_link link{};
  if (!started_ || rte_eth_link_get_nowait(id_, &link) != 0 || link.link_status != RTE_ETH_LINK_UP)
    return std::nullopt;
  return link;
}

int EthdevPort::on_link_event(uint16_t /*id*/, rte_eth_event_type /*event*/, void* port,
                              void* /*result*/) {
  auto& self = *static_cast<EthdevPort*>(port);
  self.link_ = self.read_link().has_value();
  return 0;
}

void EthdevPort::refresh_link() {
  const auto link = read_link();
  link_ = link.has_value();
  if (link && config_.kind == Kind::kPci && config_.speed_mbps == 0 &&
      link->link_speed != RTE_ETH_SPEED_NUM_UNKNOWN) {
    info_.speed_mbps = link->link_speed;
  }
}

engine::PortLosses EthdevPort::losses() {
  rte_eth_stats counts{};
  if (is_memif(config_) || rte_eth_stats_get(id_, &counts) != 0) return {};
  return {counts.imissed, counts.rx_nombuf, counts.ierrors + counts.oerrors};
}

}  // namespace mrc::dpdk
