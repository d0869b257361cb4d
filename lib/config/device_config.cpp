#include "config/device_config.hpp"

#include <sched.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <string_view>
#include <utility>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/network_interface.hpp"
#include "base/units.hpp"
#include "config/transport_keys.hpp"
#include "path/ev_profile.hpp"

namespace mrc::config {
namespace {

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

void read_routing(const TableReader& device, bool ipv4, path::Routing& routing) {
  read_routing_mode(device, routing);
  assign(routing.entropy_order,
         device.parsed("ev_high_half", R"("flow_label" or "udp_port")",
                       one_of<wire::EntropyOrder>({{"flow_label", wire::EntropyOrder::kLabelHigh},
                                                   {"udp_port", wire::EntropyOrder::kPortHigh}})));
  assign(routing.ev_count, device.integer("evs", 1, path::kMaxEvs / 2));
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
      device.fail(key, fmt::format("'{}' is {}, which also marks trimmed packets; change it, or "
                                   "dscp_trimmed and dscp_trimmed_last_hop",
                                   key, dscp));
    }
  }
}

void read_device(const toml::table& table, DeviceConfig& config) {
  const TableReader device(table, "[device]", {"address",       "routing",
                                               "evs",           "ev_fields",
                                               "ev_high_half",  "usid_block",
                                               "srh",           "udp_port",
                                               "p_key",         "dscp_data",
                                               "dscp_resend",   "dscp_control",
                                               "dscp_trimmed",  "dscp_trimmed_last_hop",
                                               "congestion",    "window",
                                               "base_rtt",      "host_delay",
                                               "trimming",      "ack_interval",
                                               "cores",         "eal_args",
                                               "first_port_bit"});
  transport::Settings& settings = config.transport;
  constexpr const char* kAddress = R"(a unicast IPv6 or IPv4 address, such as "fd00::1")";
  if (!device.has("address")) device.expect("address", kAddress);
  assign(settings.address, device.parsed("address", kAddress, parse_host_address));
  const auto halves = std::bit_cast<std::array<uint64_t, 2>>(settings.address);
  settings.ev_seed = mix(halves[0]) ^ halves[1];
  read_routing(device, settings.address.is_v4(), settings.routing);
  read_dscps(device, settings);
  assign(settings.dialect.udp_port, device.integer("udp_port", 1, 0xFFFF));
  settings.dialect.second_udp_port = settings.dialect.udp_port;
  assign(settings.p_key, device.integer("p_key", 1, 0xFFFF));
  assign(settings.first_port_bit, device.integer("first_port_bit", 0, 1));
  read_congestion(device, settings.congestion);
  if (const auto cores = device.integers("cores", 0, CPU_SETSIZE - 1)) {
    if (cores->size() > kMostCores)
      device.expect("cores", fmt::format("a list of at most {} cores", kMostCores));
    config.cores.assign(cores->begin(), cores->end());
  }
  config.eal_arguments = device.texts("eal_args");
}

void read_addresses(const TableReader& reader, const DeviceConfig& config, PortConfig& port,
                    transport::PortAddresses& addresses) {
  addresses.own =
      reader.parsed("address", R"(an address such as "fd01::1/64")", parse_host_address);
  const auto next_hop = reader.text("next_hop");
  if (!next_hop) return;
  port.next_hop = wire::MacAddress::parse(trimmed(*next_hop));
  addresses.gateway = parse_host_address(*next_hop);
  if (!addresses.gateway && !(port.next_hop && port.next_hop->is_unicast())) {
    reader.expect("next_hop", R"(a gateway's IP or MAC address, such as "fd01::ff")");
  }
  const bool has_ipv4 =
      config.transport.address.is_v4() || (addresses.own && addresses.own->is_v4());
  if (addresses.gateway && addresses.gateway->is_v4() && !has_ipv4) {
    reader.fail("next_hop", "an IPv4 gateway needs an IPv4 'address' on its port");
  }
}

void read_port_device(const TableReader& reader, PortConfig& port) {
  port.device = trimmed(reader.text("device").value_or(""));
  const std::string name = lower_case(port.name());
  if (const auto address = parse_pci_address(name)) {
    port.kind = PortConfig::Kind::kPci;
    port.device = *address + port.device.substr(name.size());
  } else if (const auto mtu = NetworkInterface(port.device).mtu()) {
    port.kind = PortConfig::Kind::kKernelInterface;
    port.mtu = std::min(port.mtu, *mtu);
  } else if (!name.starts_with("net_")) {
    reader.expect(
        "device",
        R"(a PCI address, an interface that `ip link` lists, or a DPDK vdev ("net_..."))");
  }
}

PortConfig read_port(const toml::table& table, DeviceConfig& config) {
  const TableReader reader(table, "[[port]]",
                           {"device", "address", "next_hop", "vlan", "mtu", "speed",
                            "rx_descriptors", "tx_descriptors"});
  PortConfig port;
  read_port_device(reader, port);
  for (const PortConfig& other : config.ports) {
    if (other.name() == port.name()) {
      reader.fail("device",
                  fmt::format("'{}' is listed twice; each plane needs its own port", port.name()));
    }
  }
  read_addresses(reader, config, port, config.transport.port_addresses[config.ports.size()]);
  assign(port.receive_descriptors, reader.integer("rx_descriptors", 64, 32768));
  assign(port.transmit_descriptors, reader.integer("tx_descriptors", 128, 32768));
  assign(port.vlan, reader.integer("vlan", 0, 4094));
  if (const auto rate = reader.rate("speed")) {
    port.speed_mbps = static_cast<uint32_t>(*rate / 1e6);
  }
  const uint32_t least_mtu = wire::kMinPathMtu + config.header_bytes();
  if (const auto mtu = reader.integer("mtu", least_mtu, 0xFFFF)) {
    port.mtu = std::min(port.mtu, static_cast<uint32_t>(*mtu));
  }
  if (port.mtu < least_mtu) {
    reader.fail("device", fmt::format("{} has an MTU of {}; raise it to {} or more", port.device,
                                      port.mtu, least_mtu));
  }
  return port;
}

DeviceConfig read_sections(const toml::table& root) {
  const TableReader file(root, "the file", {"device", "clos", "port"});
  DeviceConfig config;
  if (!file.has("device")) file.expect("device", "a [device] section with an address");
  read_device(*file.table("device"), config);
  if (const toml::table* clos = file.table("clos"))
    config.plan = read_clos(*clos, config.transport);
  const auto ports = file.tables("port");
  if (ports.empty() || ports.size() > path::kMaxPlanes) {
    file.expect("port", fmt::format("1 to {} [[port]] sections, one per plane", path::kMaxPlanes));
  }
  for (const toml::table* port : ports) config.ports.push_back(read_port(*port, config));
  if (config.plan) config.plan->planes = static_cast<path::Plane>(ports.size());
  return config;
}

}  // namespace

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

DeviceConfig current_device_config() {
  const auto path = config_path();
  DeviceConfig config = path ? read_device_config(*path) : local_device_config(0);
  if (const auto text = environment("MRC_CORES")) {
    const auto cores = parse_cores(*text);
    if (!cores)
      throw Error(EINVAL, "MRC_CORES is '{}'; list 1 to {} cores, as in 2,4-6", *text, kMostCores);
    config.cores = *cores;
  }
  return config;
}

DeviceConfig read_device_config(const std::string& path) {
  return parse_device_config(TableReader::read_file(path), path);
}

DeviceConfig parse_device_config(std::string_view text, const std::string& name) {
  // toml++ ends the process if it cannot allocate a copy of the file's name. It is therefore given
  // no name, and the name is added to the message here.
  try {
    return read_sections(TableReader::parse_text(text, ""));
  } catch (const Error& error) {
    throw Error(error.code(), "{}{}", name, error.what());
  }
}

}  // namespace mrc::config
