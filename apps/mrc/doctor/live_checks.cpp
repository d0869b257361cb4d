#include "mrc/doctor/live_checks.hpp"

#include <nlohmann/json.hpp>

#include <string>
#include <utility>

#include "base/error.hpp"
#include "mrc/doctor/peer_checks.hpp"
#include "mrc/shared/port_owner.hpp"

namespace mrc::cli {
namespace {

using control::Json;
using host::Finding;

class RunningPorts {
 public:
  RunningPorts(config::DeviceConfig& config, const std::optional<wire::IpAddress>& peer)
      : config_(config), peer_(peer) {}

  std::vector<Finding> check() {
    try {
      owner_.emplace(control::Target::current(), peer_);
    } catch (const Error& error) {
      // A process claims an end of the default link some time before its first QP starts the ports.
      if (error.code() == EBUSY && !config::config_path() && !peer_) {
        pass("ports", "other processes hold all ends of the link, and have no QP yet");
      } else {
        fail("DPDK", "the ports do not start", error.what());
      }
      return std::move(findings_);
    }
    if (owner_->process() != getpid())
      pass("ports", fmt::format("process {} has them, and is asked", owner_->process()));
    owner_->call({{"do", "await-links"}}, control::kLongestLinkWait + control::kTimeout);
    planes_ = owner_->call({{"do", "status"}}).at("planes");
    if (planes_.size() != config_.ports.size()) {
      fail("ports",
           fmt::format("the process that has the ports has {} planes, unlike the config",
                       planes_.size()),
           "restart that process");
      return std::move(findings_);
    }
    for (uint32_t plane = 0; plane < planes_.size(); ++plane) {
      config_.ports[plane].mtu = planes_[plane].at("mtu");
      config_.ports[plane].speed_mbps = planes_[plane].at("speed_mbps");
    }
    for (uint32_t plane = 0; plane < planes_.size(); ++plane) {
      if (!check_link(plane) || !check_gateway(plane) || !peer_) continue;
      for (Finding& finding : check_peer(*owner_, config_, *peer_, plane))
        findings_.push_back(std::move(finding));
    }
    return std::move(findings_);
  }

 private:
  void pass(std::string subject, std::string text) {
    findings_.push_back({Finding::Verdict::kOk, std::move(subject), std::move(text)});
  }
  bool fail(std::string subject, std::string text, std::string remedy) {
    findings_.push_back(
        {Finding::Verdict::kFailure, std::move(subject), std::move(text), std::move(remedy)});
    return false;
  }

  bool check_link(uint32_t plane) {
    const Json& port = planes_[plane];
    const std::string device = port.at("port");
    const std::string name =
        fmt::format("plane {}, {} ({}),", plane, device, port.at("driver").get<std::string>());
    if (port.at("link") == "up") {
      const uint32_t speed = config_.ports[plane].speed_mbps;
      pass("link",
           speed != 0 ? fmt::format("{} is up at {:g} Gb/s", name, speed / 1e3) : name + " is up");
      return true;
    }
    if (port.at("link") == "disabled")
      return fail("link", name + " has been taken down", fmt::format("mrc ctl port up p{}", plane));
    if (!config::config_path() && !peer_) {
      pass("link", name + " waits for a second process");
      return false;
    }
    const bool is_interface =
        config_.ports[plane].kind == config::PortConfig::Kind::kKernelInterface;
    return fail(
        "link", name + " has no link",
        fmt::format("{}check the cable, and that the other end is up with the same speed and FEC",
                    is_interface ? fmt::format("ip link set {} up; ", device) : ""));
  }

  bool check_gateway(uint32_t plane) {
    const auto& gateway = config_.transport.port_addresses[plane].gateway;
    if (!gateway) return true;
    const std::string next_hop =
        owner_->call({{"do", "try-plane"}, {"peer", nullptr}, {"plane", plane}, {"payload", 0}})
            .at("next_hop");
    const std::string name = fmt::format("plane {}: the gateway {}", plane, gateway->to_string());
    if (next_hop.empty())
      return fail("neighbour", name + " does not answer",
                  "correct the port's next_hop, address or vlan in the config");
    pass("neighbour", fmt::format("{} is at {}", name, next_hop));
    return true;
  }

  config::DeviceConfig& config_;
  std::optional<wire::IpAddress> peer_;
  std::optional<PortOwner> owner_;
  Json planes_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> check_running_ports(config::DeviceConfig& config,
                                         const std::optional<wire::IpAddress>& peer) {
  return RunningPorts(config, peer).check();
}

}  // namespace mrc::cli
