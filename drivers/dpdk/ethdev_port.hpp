#pragma once

#include "config/device_config.hpp"
#include "dpdk/interrupt_gate.hpp"
#include "dpdk/mbuf_pool.hpp"
#include "engine/port.hpp"

namespace mrc::dpdk {

bool is_memif(const config::PortConfig& port);

// One DPDK Ethernet device, with one queue each way.
class EthdevPort final : public engine::Port {
 public:
  static constexpr uint16_t kDescriptors = 1024;

  // `gate` is null unless the port is a memif.
  EthdevPort(const config::PortConfig& config, path::Plane plane, MbufPool& pool,
             const InterruptGate* gate);
  ~EthdevPort() override { stop(); }

  size_t receive(std::span<wire::Frame> frames, Instant now) override;
  size_t transmit(std::span<wire::Frame> frames, Instant now) override;

  Instant deadline() const override { return look_again_at_; }

  const engine::PortInfo& info() const { return info_; }
  uint64_t frames_received() const { return frames_received_; }
  void refresh_link();

  // Returns 0 or a negative errno value. A memif client cannot start before its server.
  int start();
  void stop();

 private:
  bool usable() const { return info_.link_up && (gate_ == nullptr || gate_->closed()); }
  void configure(const config::PortConfig& config, MbufPool& pool);

  uint16_t id_;
  const InterruptGate* gate_;
  bool started_ = false;
  bool speed_from_link_;
  uint64_t frames_received_ = 0;
  Instant look_again_at_ = kNever;
  engine::PortInfo info_;
};

}  // namespace mrc::dpdk
