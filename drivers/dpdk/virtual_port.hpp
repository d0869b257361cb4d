// A port that is a DPDK virtual device, such as a memif (shared memory). The port takes its MTU
// from the config, and never sets that MTU in the driver. These drivers claim a limit of 1518 bytes
// and refuse a larger setting, but they pass larger frames all the same.
#pragma once

#include <mutex>

#include "dpdk/ethdev_port.hpp"

namespace mrc::dpdk {

// A memif connection has a server, which listens on a Unix socket, and a client, which connects.
bool is_memif_client(const config::PortConfig& port);

class VirtualPort final : public EthdevPort {
 public:
  // `gate` keeps DPDK's interrupt thread from unmapping a memif's rings during a burst. Only a
  // memif uses the gate, so for any other port it may be null.
  VirtualPort(const config::DeviceConfig& device, path::Plane plane, const InterruptGate* gate)
      : EthdevPort(device, plane), gate_(is_memif(config_) ? gate : nullptr) {}

  MbufPool::Needs needs() const override;
  void open(Pools pools) override;
  void refresh_link() override;
  engine::PortLosses losses() override;

  uint64_t frames_received() const { return queues_.front().frames_received(); }

 private:
  const InterruptGate* gate_;
  std::mutex control_;  // DPDK's control calls on one port must not overlap.
};

}  // namespace mrc::dpdk
