// A port that is a DPDK virtual device, such as a memif (shared memory). The port takes its MTU
// from the config, because these drivers report 1518 bytes and refuse a larger MTU, yet pass larger
// frames.
#pragma once

#include <mutex>

#include "dpdk/ethdev_port.hpp"

namespace mrc::dpdk {

bool is_memif_client(const config::PortConfig& port);

class VirtualPort final : public EthdevPort {
 public:
  // `gate` is null unless the device has memif ports.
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
