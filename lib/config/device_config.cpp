#include "config/device_config.hpp"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <regex>
#include <utility>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/unique_fd.hpp"
#include "config/table_reader.hpp"
#include "config/units.hpp"
#include "path/ev_profile.hpp"

namespace mrc::config {
namespace {

constexpr const char* kSystemConfig = "/etc/mrc/mrc.toml";

struct Prefix {
  wire::IpAddress address;
  std::optional<uint64_t> length;
};

std::optional<Prefix> parse_prefix(std::string_view text) {
  const size_t slash = text.find('/');
  const auto address = wire::IpAddress::parse(trimmed(text.substr(0, slash)));
  if (!address) return std::nullopt;
  if (slash == std::string_view::npos) return Prefix{*address, std::nullopt};
  const auto length = parse_count(text.substr(slash + 1));
  if (!length || *length > (address->is_v4() ? 32 : 128)) return std::nullopt;
  return Prefix{*address, length};
}

std::optional<wire::IpAddress> parse_host_address(std::string_view text) {
  const auto prefix = parse_prefix(text);
  if (!prefix || !prefix->address.is_unicast()) return std::nullopt;
  return prefix->address;
}

std::optional<Prefix> parse_usid_block(std::string_view text) {
  auto block = parse_prefix(text);
  if (!block || block->address.is_v4()) return std::nullopt;
  const uint64_t bits = block->length.value_or(32);
  const auto& bytes = block->address.bytes;
  if (bits % 16 != 0 || bits < 16 || bits > 64 ||
      std::any_of(bytes.begin() + bits / 8, bytes.end(), [](uint8_t byte) { return byte != 0; })) {
    return std::nullopt;
  }
  return Prefix{block->address, bits};
}

template <typename T>
auto one_of(std::vector<std::pair<std::string_view, T>> choices) {
  return [choices = std::move(choices)](std::string_view text) -> std::optional<T> {
    for (const auto& [name, value] : choices) {
      if (lower_case(trimmed(text)) == name) return value;
    }
    return std::nullopt;
  };
}

template <typename T, typename Value>
void assign(T& setting, const std::optional<Value>& value) {
  if (value) setting = static_cast<T>(*value);
}

void read_routing(const TableReader& device, bool ipv4, path::Routing& routing) {
  using path::RoutingMode;
  assign(routing.mode, device.parsed("routing", R"("ecmp", "structured" or "srv6")",
                                     one_of<RoutingMode>({{"ecmp", RoutingMode::kEcmp},
                                                          {"structured", RoutingMode::kStructured},
                                                          {"srv6", RoutingMode::kSrv6}})));
  assign(routing.entropy_order,
         device.parsed("ev_high_half", R"("flow_label" or "udp_port")",
                       one_of<wire::EntropyOrder>({{"flow_label", wire::EntropyOrder::kLabelHigh},
                                                   {"udp_port", wire::EntropyOrder::kPortHigh}})));
  assign(routing.ev_count, device.integer("evs", 1, path::kMaxEvs / 2));
  assign(routing.srh, device.flag("srh"));
  if (routing.srh && routing.mode != RoutingMode::kSrv6) {
    device.complain("srh", R"('srh' needs routing = "srv6")");
  }
  if (const auto block = device.parsed("usid_block", "an IPv6 prefix of 16, 32, 48 or 64 bits",
                                       parse_usid_block)) {
    routing.usid_block = block->address;
    assign(routing.usid_block_bits, block->length);
  }

  if (ipv4) routing.hop_widths = {10, 6};
  if (const auto widths = device.integers("ev_fields", 1, 16)) {
    const int64_t room = ipv4 ? 16 : 32;
    if (widths->empty() || std::accumulate(widths->begin(), widths->end(), int64_t{0}) > room) {
      device.expect("ev_fields",
                    fmt::format("one width per hop, of at most {} bits together", room));
    }
    routing.hop_widths.assign(widths->begin(), widths->end());
  }
}

void read_dscps(const TableReader& device, transport::Settings& settings) {
  const auto read = [&](const char* key, uint8_t& dscp) {
    assign(dscp, device.integer(key, 0, 63));
  };
  read("dscp_data", settings.dscp_data);
  settings.dscp_resend = settings.dscp_data;
  read("dscp_resend", settings.dscp_resend);
  read("dscp_control", settings.dscp_control);
  read("dscp_trimmed", settings.dialect.dscp_trimmed);
  read("dscp_trimmed_last_hop", settings.dialect.dscp_trimmed_last_hop);
  for (const auto& [key, dscp] :
       {std::pair{"dscp_data", settings.dscp_data}, std::pair{"dscp_resend", settings.dscp_resend},
        std::pair{"dscp_control", settings.dscp_control}}) {
    if (dscp == settings.dialect.dscp_trimmed || dscp == settings.dialect.dscp_trimmed_last_hop) {
      device.complain(key,
                      fmt::format("'{}' is {}, which also marks trimmed packets; change it, or "
                                  "dscp_trimmed and dscp_trimmed_last_hop",
                                  key, dscp));
    }
  }
}

void read_device(const toml::table& table, DeviceConfig& config) {
  const TableReader device(
      table, "[device]",
      {"address", "routing", "evs", "ev_fields", "ev_high_half", "usid_block", "srh", "udp_port",
       "p_key", "dscp_data", "dscp_resend", "dscp_control", "dscp_trimmed", "dscp_trimmed_last_hop",
       "window", "cores", "eal_args"});
  transport::Settings& settings = config.transport;
  constexpr const char* kAddress = R"(a unicast IPv6 or IPv4 address, such as "fd00::1")";
  if (!device.has("address")) device.expect("address", kAddress);
  assign(settings.address, device.parsed("address", kAddress, parse_host_address));
  read_routing(device, settings.address.is_v4(), settings.routing);
  read_dscps(device, settings);
  assign(settings.dialect.udp_port, device.integer("udp_port", 1, 0xFFFF));
  settings.dialect.other_udp_port = settings.dialect.udp_port;
  assign(settings.p_key, device.integer("p_key", 1, 0xFFFF));
  assign(settings.window_bytes,
         device.parsed("window", R"(a size from "4K" to "1G")", [](std::string_view text) {
           const auto size = parse_size(text);
           return size && *size >= 4096 && *size <= 1 << 30 ? size : std::nullopt;
         }));
  if (const auto cores = device.integers("cores", 0, CPU_SETSIZE - 1)) {
    config.cores.assign(cores->begin(), cores->end());
  }
  config.eal_arguments = device.texts("eal_args");
}

std::optional<uint32_t> interface_mtu(const std::string& name) {
  const UniqueFd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  if (name.size() >= sizeof request.ifr_name) return std::nullopt;
  name.copy(request.ifr_name, name.size());
  if (ioctl(socket.get(), SIOCGIFMTU, &request) != 0) return std::nullopt;
  return request.ifr_mtu;
}

void read_port_device(const TableReader& reader, PortConfig& port) {
  port.device = trimmed(reader.text("device").value_or(""));
  static const std::regex pci("([0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\\.[0-7]");
  const std::string name = lower_case(port.device.substr(0, port.device.find(',')));
  if (std::smatch parts; name.size() < 32 && std::regex_match(name, parts, pci)) {
    port.kind = PortConfig::Kind::kPci;
    port.device = (parts[1].matched ? "" : "0000:") + name + port.device.substr(name.size());
  } else if (const auto mtu = interface_mtu(port.device)) {
    port.kind = PortConfig::Kind::kKernelInterface;
    port.mtu = std::min(port.mtu, *mtu);
  } else if (!name.starts_with("net_")) {
    reader.expect(
        "device",
        R"(a PCI address, an interface that `ip link` lists, or a DPDK vdev ("net_..."))");
  }
}

PortConfig read_port(const toml::table& table, const DeviceConfig& config) {
  const TableReader reader(table, "[[port]]",
                           {"device", "address", "next_hop", "vlan", "mtu", "speed"});
  PortConfig port;
  read_port_device(reader, port);
  const auto name_of = [](const PortConfig& of) {
    return of.device.substr(0, of.device.find(','));
  };
  for (const PortConfig& other : config.ports) {
    if (name_of(other) == name_of(port)) {
      reader.complain("device", fmt::format("'{}' is listed twice; each plane needs its own port",
                                            name_of(port)));
    }
  }
  reader.parsed("address", R"(an address such as "fd01::1/64")", parse_host_address);
  if (parse_prefix(reader.text("next_hop").value_or(""))) {
    reader.complain("next_hop",
                    "a gateway cannot be looked up by IP address; give its MAC address");
  }
  port.next_hop =
      reader.parsed("next_hop", R"(a MAC address, such as "02:00:00:00:00:01")",
                    [](std::string_view text) { return wire::MacAddress::parse(trimmed(text)); });
  assign(port.vlan, reader.integer("vlan", 0, 4094));
  if (const auto rate = reader.parsed("speed", R"(a rate, such as "100G")", parse_rate)) {
    port.speed_mbps = static_cast<uint32_t>(*rate / 1e6);
  }
  const uint32_t least_mtu = wire::kMinPathMtu + config.header_bytes();
  if (const auto mtu = reader.integer("mtu", least_mtu, 0xFFFF)) {
    port.mtu = std::min(port.mtu, static_cast<uint32_t>(*mtu));
  }
  if (port.mtu < least_mtu) {
    reader.complain("device", fmt::format("{} has an MTU of {}; raise it to {} or more",
                                          port.device, port.mtu, least_mtu));
  }
  return port;
}

}  // namespace

uint32_t DeviceConfig::header_bytes() const {
  return static_cast<uint32_t>(wire::FrameTemplate::packet_size(transport.routing.encapsulation(),
                                                                transport.address.is_v4(), 0));
}

uint32_t DeviceConfig::largest_path_mtu() const {
  uint32_t mtu = wire::kMaxPathMtu;
  for (const PortConfig& port : ports)
    mtu = std::min(mtu, std::bit_floor(port.mtu - header_bytes()));
  return mtu;
}

std::optional<std::string> config_path() {
  if (auto path = environment("MRC_CONFIG")) return path == "default" ? std::nullopt : path;
  if (access(kSystemConfig, F_OK) == 0) return kSystemConfig;
  return std::nullopt;
}

DeviceConfig read_device_config(const std::string& path) {
  const toml::table root = TableReader::parse_file(path);
  const TableReader file(root, "the file", {"device", "port"});
  DeviceConfig config;
  if (!file.has("device")) file.expect("device", "a [device] section with an address");
  read_device(*file.table("device"), config);
  const auto ports = file.tables("port");
  if (ports.empty() || ports.size() > path::kMaxPlanes) {
    file.expect("port", fmt::format("1 to {} [[port]] sections, one per plane", path::kMaxPlanes));
  }
  for (const toml::table* port : ports) config.ports.push_back(read_port(*port, config));
  return config;
}

}  // namespace mrc::config
