// The base class of ports that are DPDK Ethernet devices (ethdevs), whether PCI or virtual. It
// probes the device and provides the steps of set-up, which a subclass's open() calls: configure(),
// set_up_rings(), start() and make_queues(). A step that fails throws an Error that names the port,
// except start().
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

  // Starts the DPDK port. Returns 0 or a negative errno value, and does not throw, because a memif
  // client fails to start until its server runs.
  int start();
  // Marks the link as down and stops the DPDK port. The caller must keep bursts off the port.
  void stop();

 protected:
  using Pools = std::span<const std::unique_ptr<MbufPool>>;

  EthdevPort(const config::DeviceConfig& device, path::Plane plane);

  // Throws an Error that says "cannot `step`" if `result`, from a DPDK call, is negative.
  void check(int result, const char* step) const;
  // Returns how many mbufs one receive ring and one transmit ring can hold together.
  size_t frames_in_rings() const;
  // An MTU of 0 means the driver's default. `receive_offloads` has RTE_ETH_RX_OFFLOAD_* flags.
  void configure(uint32_t mtu, uint64_t receive_offloads);
  // Creates DPDK's receive and transmit queues, with their descriptor rings.
  void set_up_rings(Pools pools);
  // Creates each engine's EthdevQueues, through which the engine uses those rings. This function
  // fills in the `port`, `queue`, `pool`, `receives` and `shared_transmit` of `setup`. Only the
  // first engine gets `setup.kernel_frames`, because that socket allows only one reader.
  void make_queues(Pools pools, EthdevQueues::Setup setup);

  wire::MacAddress read_mac() const;
  // Returns nothing unless the link is up.
  std::optional<rte_eth_link> read_link() const;
  std::optional<engine::PortLosses> read_losses() const;

  const config::PortConfig config_;
  const uint16_t id_;
  rte_eth_dev_info device_info_{};
  // This counts pairs of receive and transmit queues, normally one pair for each engine. A memif
  // has only one pair, because its peer may have any number of engines. There the first engine
  // receives, and all engines take turns to send, under `shared_transmit_`.
  const uint16_t queue_count_;
  // These are the numbers of descriptors in each ring.
  uint16_t receive_slots_;
  uint16_t transmit_slots_;
  std::deque<EthdevQueues> queues_;

 private:
  std::atomic<bool> started_ = false;
  std::mutex shared_transmit_;
};

}  // namespace mrc::dpdk
