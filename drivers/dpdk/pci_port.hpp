// A port of a PCI NIC that DPDK drives. The port starts with the largest MTU that both the config
// and the NIC allow, and restarts when its driver asks for a reset or the NIC stops sending. Its
// link is down meanwhile, so QPs use the other planes (the independent networks of the fabric).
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
  // The port is left to the process's exit if its driver is recovering, or if another control call
  // does not end within 1 s.
  void close() override;

 private:
  struct Framing {
    uint32_t mtu = 0;
    bool scatter = false;  // The driver may spread a frame over several mbufs.
  };
  // on_event() records the driver's events here, and apply_health_change() acts on them later, on
  // the PortMonitor's thread.
  enum class Health : uint8_t {
    kWorking,
    kNeedsReset,  // This class must reset and restart the port, as with iavf and ENA.
    kRecovering,  // The driver is restarting the port, as bnxt does, and takes no calls.
    // The driver has finished its restart, and the receive filters must be set again.
    kRecovered,
    kFailed,  // The driver has given up, and the failure is not yet logged.
    // The port has failed or was closed, and stays down.
    kGone,
  };

  static int on_event(uint16_t id, rte_eth_event_type event, void* port, void* result);

  // Returns the choices of MTU and scatter, best first, because a NIC may refuse what it
  // advertises.
  std::vector<Framing> framings_to_try() const;
  // Configures the port, sets up its rings and starts it.
  void bring_up(const Framing& framing);
  // Shrinks the receive ring if the driver took so many mbufs that too few are left for sending.
  // `free_before_start` is the number of free mbufs in the first pool before bring_up().
  void fit_rings_to_pool(unsigned free_before_start);
  // Sets the flow rules of a NIC that is shared with the kernel, or else the NIC's receive filters.
  void choose_frames_to_receive();
  void reset();
  void restore_mac();
  void apply_health_change();
  // Asks for a reset if the watchdog finds that the NIC has stopped sending.
  void watch_transmit(bool has_link);
  void update_losses();

  const transport::Settings settings_;
  // A packet needs an Ethernet MTU of its payload plus this many bytes.
  const uint32_t header_bytes_;
  const path::Plane plane_;
  PortMonitor& monitor_;
  // These two are set only for a NIC that the kernel drives too, such as mlx5. They are the
  // kernel's interface, and a socket that reads ARP, neighbour discovery and ping from it.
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
  // These are the NIC's counters as last read. A reset zeroes the NIC's counters, so `losses_` adds
  // up their increases.
  engine::PortLosses last_read_;

  std::mutex losses_mutex_;
  engine::PortLosses losses_;
};

}  // namespace mrc::dpdk
