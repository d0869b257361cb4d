#include "mrc/live_checks.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <string>
#include <utility>

#include "base/error.hpp"
#include "mrc/port_owner.hpp"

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
      owner_.emplace(control::Target::current());
    } catch (const Error& error) {
      fail("DPDK", "the ports do not start", error.what());
      return std::move(findings_);
    }
    if (owner_->process() != getpid())
      pass("ports", fmt::format("process {} has them, and is asked", owner_->process()));
    owner_->call({{"do", "await-links"}}, control::kLongestLinkWait + control::kPatience);
    planes_ = owner_->call({{"do", "status"}}).at("planes");
    if (planes_.size() != config_.ports.size()) {
      fail("ports", fmt::format("it has {} planes, unlike the config", planes_.size()),
           "restart it");
      return std::move(findings_);
    }
    for (uint32_t plane = 0; plane < planes_.size(); ++plane) {
      config_.ports[plane].mtu = planes_[plane].at("mtu");
      config_.ports[plane].speed_mbps = planes_[plane].at("speed_mbps");
    }
    for (uint32_t plane = 0; plane < planes_.size(); ++plane) {
      if (check_link(plane) && check_gateway(plane) && peer_) check_peer(plane);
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

  struct Trial {
    std::string next_hop;  // empty: none was found
    bool answered;
  };

  Trial probe(const std::optional<wire::IpAddress>& to, uint32_t plane, uint32_t payload) {
    try {
      const Json trial = owner_->call({{"do", "try-plane"},
                                       {"peer", to ? Json(to->to_string()) : Json()},
                                       {"plane", plane},
                                       {"payload", payload}});
      return {trial.at("next_hop"), trial.at("answered")};
    } catch (const Error& error) {
      throw Error(error.code(), "--peer: {}", error.what());
    }
  }

  bool check_gateway(uint32_t plane) {
    const auto& gateway = config_.transport.port_addresses[plane].gateway;
    if (!gateway) return true;
    const auto result = probe(std::nullopt, plane, 0);
    const std::string name = fmt::format("plane {}: the gateway {}", plane, gateway->to_string());
    if (result.next_hop.empty())
      return fail("neighbour", name + " does not answer",
                  "correct the port's next_hop, address or vlan in the config");
    pass("neighbour", fmt::format("{} is at {}", name, result.next_hop));
    return true;
  }

  bool check_peer(uint32_t plane) {
    const std::string name = fmt::format("plane {}: {}", plane, peer_->to_string());
    const auto small = probe(peer_, plane, 0);
    constexpr const char* kStartPeer =
        "run mrc_write_bw there meanwhile, as only a running device answers";
    if (small.next_hop.empty()) {
      return fail(
          "neighbour", name + " is not found on the link",
          fmt::format("{}; if it is behind a router, give the port a next_hop", kStartPeer));
    }
    if (!small.answered) {
      return fail("peer", fmt::format("{} does not answer by way of {}", name, small.next_hop),
                  fmt::format("{}; check the routes both ways, and that routing and udp_port agree",
                              kStartPeer));
    }
    const uint32_t largest = config_.largest_path_mtu();
    uint32_t payload = largest;
    while (payload >= wire::kMinPathMtu && !probe(peer_, plane, payload).answered) payload /= 2;
    if (payload != largest) {
      return fail("peer",
                  fmt::format("{} answers small frames, but not IP packets of {} bytes", name,
                              largest + config_.header_bytes()),
                  fmt::format("raise the MTU along the path, or set mtu = {} on the port",
                              std::max(payload, wire::kMinPathMtu) + config_.header_bytes()));
    }
    pass("peer",
         fmt::format("{} answers small and full frames by way of {}", name, small.next_hop));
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
