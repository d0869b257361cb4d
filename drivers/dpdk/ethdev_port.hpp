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
bool is_memif_client(const config::PortConfig& port);

// One DPDK Ethernet device: its probing, set-up and link.
class EthdevPort final : public PhysicalPort {
 public:
  // `gate` is null unless the device has memif ports.
  EthdevPort(const config::DeviceConfig& device, path::Plane plane, const InterruptGate* gate);
  ~EthdevPort() override;

  Needs needs() const override;
  void open(std::span<const std::unique_ptr<MbufPool>> pools) override;
  engine::Port& queues(unsigned engine) override { return queues_.at(engine); }
  void refresh_link() override;
  engine::PortLosses losses() override;

  uint64_t frames_received() const { return queues_.front().frames_received(); }
  // Returns 0 or a negative errno value. A memif client cannot start before its server.
  int start();
  void stop();

 private:
  static int on_link_event(uint16_t id, rte_eth_event_type event, void* port, void* result);

  void check(int result, const char* step) const;
  void choose_mtu();
  rte_eth_conf choose_features() const;
  void configure();
  void set_up_rings(uint16_t queue, rte_mempool* pool);
  void choose_frames_to_receive();
  std::optional<rte_eth_link> read_link() const;

  const config::PortConfig config_;
  const transport::Settings settings_;
  const InterruptGate* gate_;
  uint16_t id_;
  rte_eth_dev_info abilities_{};
  // A memif has one pair, as its peer may have any number of engines. They take turns to send.
  uint16_t queue_count_;
  uint16_t receive_slots_;
  uint16_t transmit_slots_;
  uint32_t hardware_mtu_ = 0;
  std::atomic<bool> started_ = false;
  std::mutex shared_transmit_;
  std::optional<NetworkInterface> shared_with_kernel_;
  std::optional<PacketSocket> kernel_frames_;
  std::deque<EthdevQueues> queues_;
};

}  // namespace mrc::dpdk
