// The entry point of the driver's module.
#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "dpdk/eal.hpp"
#include "dpdk/kernel_port.hpp"
#include "dpdk/memif_keeper.hpp"
#include "engine/driver.hpp"

namespace mrc::dpdk {
namespace {

constexpr Duration kLinkCheckInterval = 20ms;
constexpr Duration kConnectingInterval = 1ms;

// That an engine may hold, apart from those in the ports' rings.
size_t frames_in_engine(const engine::NicRequest& request) {
  constexpr size_t kPerQueue = 320;
  return request.extra_frames + (request.config.ports.size() + 2) * kPerQueue;
}

class DpdkNic final : public engine::Nic {
 public:
  explicit DpdkNic(const engine::NicRequest& request) {
    const auto& configs = request.config.ports;
    InterruptGate* gate = nullptr;
    if (std::any_of(configs.begin(), configs.end(), is_memif)) {
      gate = &InterruptGate::install();
      memifs_.emplace(*gate, request.peer_present);
    }
    for (const config::PortConfig& config : configs) {
      needs_spinning_ |= config.kind == config::PortConfig::Kind::kPci;
      if (config.kind == config::PortConfig::Kind::kKernelInterface) {
        ports_.push_back(std::make_unique<KernelPort>(config));
      } else {
        auto port = std::make_unique<EthdevPort>(request.config,
                                                 static_cast<path::Plane>(ports_.size()), gate);
        if (is_memif(config)) memifs_->add(*port, config);
        ports_.push_back(std::move(port));
      }
      if (!is_memif(config)) plain_ports_.push_back(ports_.back().get());
    }
    make_pools(request);
    for (const auto& port : ports_) port->open(pools_);
  }

  wire::FramePool& pool(unsigned engine) override { return *pools_.at(engine); }
  engine::Port& port(unsigned engine, path::Plane plane) override {
    return ports_.at(plane)->queues(engine);
  }
  const engine::PortInfo& info(path::Plane plane) const override {
    return ports_.at(plane)->info();
  }
  engine::PortLosses losses(path::Plane plane) override { return ports_.at(plane)->losses(); }
  bool needs_spinning() const override { return needs_spinning_; }

  Duration maintain(Instant now) override {
    for (PhysicalPort* port : plain_ports_) port->refresh_link();
    return memifs_ && memifs_->maintain(now) ? kConnectingInterval : kLinkCheckInterval;
  }

 private:
  void make_pools(const engine::NicRequest& request) {
    PhysicalPort::Needs all{frames_in_engine(request)};
    for (const auto& port : ports_) {
      const PhysicalPort::Needs needs = port->needs();
      all.frames += needs.frames;
      all.frame_size = std::max(all.frame_size, needs.frame_size);
      if (all.socket == SOCKET_ID_ANY) all.socket = needs.socket;
    }
    while (pools_.size() < request.config.engines()) {
      pools_.push_back(
          std::make_unique<MbufPool>(pools_.size(), all.frames, all.frame_size, all.socket));
    }
  }

  std::vector<std::unique_ptr<MbufPool>> pools_;
  std::vector<std::unique_ptr<PhysicalPort>> ports_;
  std::vector<PhysicalPort*> plain_ports_;
  std::optional<MemifKeeper> memifs_;
  bool needs_spinning_ = false;
};

std::unique_ptr<engine::Nic> open_ports(const engine::NicRequest& request) {
  size_t frames = frames_in_engine(request);
  for (const config::PortConfig& port : request.config.ports) {
    if (port.kind != config::PortConfig::Kind::kVirtual || is_memif(port)) continue;
    frames += 2 * (size_t{port.receive_descriptors} + port.transmit_descriptors);
  }
  start_eal(request.config, frames * request.config.engines());
  return std::make_unique<DpdkNic>(request);
}

}  // namespace
}  // namespace mrc::dpdk

extern "C" __attribute__((visibility("default")))
const mrc::engine::Driver mrc_dpdk_driver{MRC_VERSION, mrc::dpdk::open_ports};
