// A port of a PCI NIC that DPDK drives. The port starts with the largest MTU that the NIC accepts,
// and restarts when its driver asks for a reset or the NIC stops sending. Its link is down
// meanwhile, so QPs use the other planes (the independent networks of the fabric).
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "dpdk/ethdev_port.hpp"
#include "dpdk/port_monitor.hpp"
#include "dpdk/transmit_watchdog.hpp"

namespace mrc::dpdk {

class PciPort final : public EthdevPort {
 public:
  PciPort(const config::DeviceConfig& device, path::Plane plane, PortMonitor& monitor);
  ~PciPort() override;

  MbufPool::Needs needs() const override;
  void open(Pools pools) override;
  void refresh_link() override;
  engine::PortLosses losses() override;
  void close() override;

 private:
  struct Framing {
    uint32_t mtu = 0;
    bool scatter = false;  // The driver may spread a frame over several mbufs.
  };
  enum class Health : uint8_t {
    kWorking,
    kNeedsReset,  // This class must reset and restart the port, as with iavf and ENA.
    kRecovering,  // The driver is restarting the port, as bnxt does, and takes no calls.
    kRecovered,
    kFailed,  // The driver has given up, and the failure is not yet logged.
    kGone,
  };

  static int on_event(uint16_t id, rte_eth_event_type event, void* port, void* result);

  std::vector<Framing> framings_to_try() const;
  void bring_up(const Framing& framing);
  void fit_rings_to_pool(unsigned free_before_start);
  void choose_frames_to_receive();
  void reset();
  void restore_mac();
  void apply_health_change();
  void watch_transmit(bool has_link);
  void update_losses();

  const transport::Settings settings_;
  const uint32_t header_bytes_;
  const path::Plane plane_;
  PortMonitor& monitor_;
  std::optional<NetworkInterface> shared_with_kernel_;
  std::optional<PacketSocket> kernel_frames_;
  Pools pools_;
  Framing framing_;
  std::atomic<Health> health_ = Health::kWorking;

  // DPDK's control calls on one port must not overlap. This mutex also guards the members from here
  // to last_read_.
  std::timed_mutex control_;
  Instant next_reset_ = kLongAgo;
  bool reset_failed_ = false;
  TransmitWatchdog watchdog_;
  Instant next_watchdog_sample_ = kLongAgo;
  uint64_t frames_received_ = 0;
  engine::PortLosses last_read_;  // A reset starts the NIC's counters again.

  std::mutex losses_mutex_;
  engine::PortLosses losses_;
};

}  // namespace mrc::dpdk
