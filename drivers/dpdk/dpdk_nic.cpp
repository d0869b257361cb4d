// The entry point of the driver's module.
#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "dpdk/eal.hpp"
#include "dpdk/memif_keeper.hpp"
#include "engine/driver.hpp"

namespace mrc::dpdk {
namespace {

constexpr Duration kLinkCheckInterval = 20ms;
constexpr Duration kConnectingInterval = 1ms;

size_t frames_needed(const engine::NicRequest& request) {
  constexpr size_t kPerQueueInEngine = 320;
  size_t frames = request.extra_frames + 2 * kPerQueueInEngine;
  for (const config::PortConfig& port : request.config.ports) {
    frames += kPerQueueInEngine + (is_memif(port) ? 0 : 2 * EthdevPort::kDescriptors);
  }
  return frames;
}

class DpdkNic final : public engine::Nic {
 public:
  DpdkNic(const engine::NicRequest& request, size_t frames) : pool_(frames) {
    const auto& configs = request.config.ports;
    InterruptGate* gate = nullptr;
    if (std::any_of(configs.begin(), configs.end(), is_memif)) {
      gate = &InterruptGate::install();
      memifs_.emplace(*gate, request.peer_present);
    }
    for (const config::PortConfig& config : configs) {
      ports_.push_back(std::make_unique<EthdevPort>(config, static_cast<path::Plane>(ports_.size()),
                                                    pool_, is_memif(config) ? gate : nullptr));
      if (is_memif(config)) {
        memifs_->add(*ports_.back(), config);
      } else {
        plain_ports_.push_back(ports_.back().get());
      }
      needs_spinning_ |= config.kind == config::PortConfig::Kind::kPci;
    }
  }

  wire::FramePool& pool() override { return pool_; }
  engine::Port& port(path::Plane plane) override { return *ports_.at(plane); }
  const engine::PortInfo& info(path::Plane plane) const override {
    return ports_.at(plane)->info();
  }
  bool needs_spinning() const override { return needs_spinning_; }

  Duration maintain(Instant now) override {
    for (EthdevPort* port : plain_ports_) port->refresh_link();
    return memifs_ && memifs_->maintain(now) ? kConnectingInterval : kLinkCheckInterval;
  }

 private:
  MbufPool pool_;
  std::vector<std::unique_ptr<EthdevPort>> ports_;
  std::vector<EthdevPort*> plain_ports_;
  std::optional<MemifKeeper> memifs_;
  bool needs_spinning_ = false;
};

std::unique_ptr<engine::Nic> open(const engine::NicRequest& request) {
  const size_t frames = frames_needed(request);
  start_eal(request.config, frames);
  return std::make_unique<DpdkNic>(request, frames);
}

}  // namespace
}  // namespace mrc::dpdk

extern "C" __attribute__((visibility("default")))
const mrc::engine::Driver mrc_dpdk_driver{MRC_VERSION, mrc::dpdk::open};
