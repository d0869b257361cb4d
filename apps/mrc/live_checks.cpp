#include "mrc/live_checks.hpp"

#include <mrc_ext.h>

#include <algorithm>
#include <bit>
#include <string>
#include <thread>
#include <utility>

#include "base/error.hpp"
#include "base/time.hpp"
#include "mrc/own_device.hpp"

namespace mrc::cli {
namespace {

using host::Finding;

constexpr uint32_t kProbeMilliseconds = 1500;

class RunningPorts {
 public:
  RunningPorts(config::DeviceConfig& config, const std::optional<wire::IpAddress>& peer)
      : config_(config), peer_(peer) {}

  std::vector<Finding> check() {
    verbs_ = start_own_device(device_);
    if (!verbs_) {
      fail("DPDK", "the ports do not start", mrc_ext_last_error());
      return std::move(findings_);
    }
    await_links();
    for (uint32_t plane = 0; plane < device_.planes; ++plane) {
      config_.ports[plane].mtu = info(plane).mtu;
      config_.ports[plane].speed_mbps = info(plane).speed_mbps;
    }
    for (uint32_t plane = 0; plane < device_.planes; ++plane) {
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

  mrc_ext_plane_info info(uint32_t plane) const {
    mrc_ext_plane_info found{};
    mrc_ext_query_plane(verbs_.get(), plane, &found, sizeof found);
    return found;
  }

  // A NIC that has just been started may take seconds to train its link.
  void await_links() const {
    const Instant start = std::chrono::steady_clock::now();
    for (uint32_t plane = 0; plane < device_.planes; ++plane) {
      const bool is_pci = config_.ports[plane].kind == config::PortConfig::Kind::kPci;
      while (info(plane).link_up == 0 &&
             std::chrono::steady_clock::now() < start + (is_pci ? 10s : 1s)) {
        std::this_thread::sleep_for(10ms);
      }
    }
  }

  bool check_link(uint32_t plane) {
    const mrc_ext_plane_info port = info(plane);
    const std::string name = fmt::format("plane {}, {} ({}),", plane, port.device, port.driver);
    if (port.link_up != 0) {
      pass("link", port.speed_mbps != 0
                       ? fmt::format("{} is up at {:g} Gb/s", name, port.speed_mbps / 1e3)
                       : name + " is up");
      return true;
    }
    if (*device_.link != 0 && !peer_) {
      pass("link", name + " waits for a second process");
      return false;
    }
    const bool is_interface =
        config_.ports[plane].kind == config::PortConfig::Kind::kKernelInterface;
    return fail(
        "link", name + " has no link",
        fmt::format("{}check the cable, and that the other end is up with the same speed and FEC",
                    is_interface ? fmt::format("ip link set {} up; ", port.device) : ""));
  }

  mrc_ext_probe_result probe(const std::optional<wire::IpAddress>& to, uint32_t plane,
                             uint32_t payload) const {
    const auto gid = std::bit_cast<ibv_gid>(to.value_or(wire::IpAddress{}));
    mrc_ext_probe_result result{};
    if (mrc_ext_probe_plane(verbs_.get(), to ? &gid : nullptr, plane, payload, kProbeMilliseconds,
                            &result) != 0) {
      throw Error(errno, "--peer: {}", mrc_ext_last_error());
    }
    return result;
  }

  static std::string mac_of(const mrc_ext_probe_result& result) {
    return wire::MacAddress{std::to_array(result.next_hop)}.to_string();
  }

  bool check_gateway(uint32_t plane) {
    const auto& gateway = config_.transport.port_addresses[plane].gateway;
    if (!gateway) return true;
    const auto result = probe(std::nullopt, plane, 0);
    const std::string name = fmt::format("plane {}: the gateway {}", plane, gateway->to_string());
    if (result.has_next_hop == 0)
      return fail("neighbour", name + " does not answer",
                  "correct the port's next_hop, address or vlan in the config");
    pass("neighbour", fmt::format("{} is at {}", name, mac_of(result)));
    return true;
  }

  bool check_peer(uint32_t plane) {
    const std::string name = fmt::format("plane {}: {}", plane, peer_->to_string());
    const auto small = probe(peer_, plane, 0);
    constexpr const char* kStartPeer =
        "run mrc_write_bw there meanwhile, as only a running device answers";
    if (small.has_next_hop == 0) {
      return fail(
          "neighbour", name + " is not found on the link",
          fmt::format("{}; if it is behind a router, give the port a next_hop", kStartPeer));
    }
    if (small.round_trip_ns == 0) {
      return fail("peer", fmt::format("{} does not answer by way of {}", name, mac_of(small)),
                  fmt::format("{}; check the routes both ways, and that routing and udp_port agree",
                              kStartPeer));
    }
    const uint32_t largest = config_.largest_path_mtu();
    uint32_t payload = largest;
    while (payload >= wire::kMinPathMtu && probe(peer_, plane, payload).round_trip_ns == 0)
      payload /= 2;
    if (payload != largest) {
      return fail("peer",
                  fmt::format("{} answers small frames, but not IP packets of {} bytes", name,
                              largest + device_.header_bytes),
                  fmt::format("raise the MTU along the path, or set mtu = {} on the port",
                              std::max(payload, wire::kMinPathMtu) + device_.header_bytes));
    }
    pass("peer", fmt::format("{} answers small and full frames by way of {}", name, mac_of(small)));
    return true;
  }

  config::DeviceConfig& config_;
  std::optional<wire::IpAddress> peer_;
  VerbsContext verbs_{nullptr, ibv_close_device};
  mrc_ext_device_info device_{};
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> check_running_ports(config::DeviceConfig& config,
                                         const std::optional<wire::IpAddress>& peer) {
  return RunningPorts(config, peer).check();
}

}  // namespace mrc::cli
