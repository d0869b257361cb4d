// The base class of ports that are DPDK Ethernet devices (ethdevs), whether PCI or virtual. It
// probes the device and provides the steps of set-up. A step that fails throws an Error that names
// the port.
#pragma once

#include <rte_ethdev.h>

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "config/device_config.hpp"
#include "dpdk/ethdev_queues.hpp"
#include "dpdk/physical_port.hpp"

namespace mrc::dpdk {

bool is_memif(const config::PortConfig& port);

class EthdevPort : public PhysicalPort {
 public:
  ~EthdevPort() override;

  engine::Port& queues(unsigned engine) override { return queues_.at(engine); }

  // Returns 0 or a negative errno value.
  int start();
  void stop();

 protected:
  using Pools = std::span<const std::unique_ptr<MbufPool>>;

  EthdevPort(const config::DeviceConfig& device, path::Plane plane);

  void check(int result, const char* step) const;
  size_t frames_in_rings() const;
  // An MTU of 0 means the driver's default.
  void configure(uint32_t mtu, uint64_t receive_offloads);
  void set_up_rings(Pools pools);
  // Gives each engine its queues. Only the first engine gets `setup.kernel_frames`.
  void make_queues(Pools pools, EthdevQueues::Setup setup);

  wire::MacAddress read_mac() const;
  // Returns nothing unless the link is up.
  std::optional<rte_eth_link> read_link() const;
  std::optional<engine::PortLosses> read_losses() const;

  const config::PortConfig config_;
  const uint16_t id_;
  rte_eth_dev_info device_info_{};
  // Each engine has a pair of queues. A memif has only one pair, because its peer may have any
  // number of engines, so the engines take turns to send on it.
  const uint16_t queue_count_;
  uint16_t receive_slots_;
  uint16_t transmit_slots_;
  std::deque<EthdevQueues> queues_;

 private:
  std::atomic<bool> started_ = false;
  std::mutex shared_transmit_;
};

}  // namespace mrc::dpdk
