// The entry point of the driver module, libmrc-dpdk.so. It starts DPDK, opens one port for each
// plane (an independent network of the fabric), and makes one mbuf pool for each engine.
#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/log.hpp"
#include "dpdk/eal.hpp"
#include "dpdk/kernel_port.hpp"
#include "dpdk/libc/descriptors.hpp"
#include "dpdk/memif_keeper.hpp"
#include "dpdk/pci_port.hpp"
#include "runtime/driver.hpp"

namespace mrc::dpdk {
namespace {

constexpr Duration kLinkCheckInterval = 20ms;
constexpr Duration kConnectingInterval = 1ms;
constexpr Duration kShortageWarningInterval = 60s;

// Returns how many frames one engine may hold at once, not counting those in the ports' rings.
size_t frames_in_engine(const runtime::NicRequest& request) {
  constexpr size_t kPerQueue = 320;
  return request.extra_frames + (request.config.ports.size() + 2) * kPerQueue;
}

size_t pool_count(const runtime::NicRequest& request) {
  return request.port_threads != 0 ? request.port_threads : request.config.engines();
}

class DpdkNic final : public engine::Nic {
 public:
  explicit DpdkNic(const runtime::NicRequest& request) : port_threads_(request.port_threads) {
    const auto& configs = request.config.ports;
    InterruptGate* gate = nullptr;
    if (std::any_of(configs.begin(), configs.end(), is_memif)) {
      gate = &InterruptGate::install();
      memifs_.emplace(*gate, request.expects_peers);
    }
    std::vector<PhysicalPort*> monitored;
    for (const config::PortConfig& config : configs) {
      const auto plane = static_cast<path::Plane>(ports_.size());
      if (config.kind == config::PortConfig::Kind::kKernelInterface) {
        auto port = std::make_unique<KernelPort>(
            config, FrameFilter{request.config.transport.dialect.udp_port, request.qp_range},
            monitor_);
        sockets_.push_back(port->socket());
        ports_.push_back(std::move(port));
      } else if (config.kind == config::PortConfig::Kind::kPci) {
        ports_.push_back(std::make_unique<PciPort>(request.config, plane, monitor_));
        needs_spinning_ = true;
      } else {
        remove_stale_socket(config);
        auto port = std::make_unique<VirtualPort>(request.config, plane, gate);
        if (is_memif(config)) memifs_->add(*port, config);
        ports_.push_back(std::move(port));
      }
      if (!is_memif(config)) monitored.push_back(ports_.back().get());
    }
    make_pools(request);
    for (size_t plane = 0; plane < ports_.size(); ++plane) {
      const std::span<const std::unique_ptr<MbufPool>> all(pools_);
      ports_[plane]->open(port_threads_ == 0 ? all : all.subspan(plane % port_threads_, 1));
    }
    monitor_.start(monitored);
  }
  ~DpdkNic() override { monitor_.stop(); }

  wire::FramePool& pool(unsigned engine) override { return *pools_.at(engine); }
  engine::Port& port(unsigned engine, path::Plane plane) override {
    return ports_.at(plane)->queues(port_threads_ == 0 ? engine : 0);
  }
  const engine::PortInfo& info(path::Plane plane) const override {
    return ports_.at(plane)->info();
  }
  uint32_t speed_mbps(path::Plane plane) const override { return ports_.at(plane)->speed_mbps(); }
  engine::PortLosses losses(path::Plane plane) override { return ports_.at(plane)->losses(); }
  bool needs_spinning() const override { return needs_spinning_; }
  std::vector<int> sockets() const override { return sockets_; }

  bool needs_maintenance() const override { return memifs_.has_value(); }
  Duration maintain(Instant now, const std::function<void()>& stop_engines) override {
    warn_of_shortage(now);
    return memifs_ && memifs_->maintain(now, stop_engines) ? kConnectingInterval
                                                           : kLinkCheckInterval;
  }

  void stop_monitoring() override { monitor_.stop(); }
  // An application that started DPDK closes the ports itself, with rte_eal_cleanup().
  void close() override {
    if (!eal_is_ours() || !monitor_.stop()) return;
    for (const auto& port : ports_) port->close();
  }

 private:
  // A memif needs new descriptors for each connection, long after the start.
  void warn_of_shortage(Instant now) {
    const auto shortage = take_descriptor_shortage();
    if (!shortage || now < next_shortage_warning_) return;
    next_shortage_warning_ = now + kShortageWarningInterval;
    log::warn(fmt::format("the shared-memory ports cannot connect for now: {}", *shortage));
  }

  void make_pools(const runtime::NicRequest& request) {
    MbufPool::Needs all{frames_in_engine(request)};
    for (const auto& port : ports_) {
      const MbufPool::Needs needs = port->needs();
      all.frames += needs.frames;
      all.frame_size = std::max(all.frame_size, needs.frame_size);
      if (all.socket == SOCKET_ID_ANY) all.socket = needs.socket;
      all.thread_safe |= needs.thread_safe;
    }
    while (pools_.size() < pool_count(request))
      pools_.push_back(std::make_unique<MbufPool>(pools_.size(), all));
  }

  // The monitor comes first, because the ports report events to it for as long as they exist.
  PortMonitor monitor_;
  std::vector<std::unique_ptr<MbufPool>> pools_;
  std::vector<std::unique_ptr<PhysicalPort>> ports_;
  std::optional<MemifKeeper> memifs_;
  std::vector<int> sockets_;
  unsigned port_threads_;
  bool needs_spinning_ = false;
  Instant next_shortage_warning_ = kLongAgo;
};

std::unique_ptr<engine::Nic> open_ports(const runtime::NicRequest& request) {
  size_t frames = frames_in_engine(request);
  for (const config::PortConfig& port : request.config.ports) {
    if (port.kind != config::PortConfig::Kind::kVirtual || is_memif(port)) continue;
    frames += 2 * (size_t{port.receive_descriptors} + port.transmit_descriptors);
  }
  start_eal(request.config, frames * pool_count(request));
  return std::make_unique<DpdkNic>(request);
}

}  // namespace
}  // namespace mrc::dpdk

extern "C" __attribute__((visibility("default")))
const mrc::runtime::Driver mrc_dpdk_driver{MRC_VERSION, mrc::dpdk::open_ports};
