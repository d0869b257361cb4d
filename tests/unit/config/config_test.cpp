#include <sys/mman.h>

#include <string>
#include <utility>
#include <vector>

#include "base/unique_fd.hpp"
#include "config/device_config.hpp"
#include "config/faults.hpp"
#include "support/catch.hpp"

using namespace mrc;
using namespace mrc::config;
using namespace mrc::test;

namespace {

DeviceConfig read(const std::string& text) {
  const UniqueFd file(memfd_create("config", 0));
  REQUIRE(write(file.get(), text.data(), text.size()) == static_cast<ssize_t>(text.size()));
  return read_device_config(fmt::format("/proc/self/fd/{}", file.get()));
}

// The two settings stand on lines 3 and 6.
std::string with(const std::string& device_key, const std::string& port_key = "") {
  return fmt::format("[device]\naddress = \"fd00::1\"\n{}\n[[port]]\ndevice = \"net_null0\"\n{}\n",
                     device_key, port_key);
}

}  // namespace

TEST_CASE("fault specs add up, each on its planes") {
  const auto faults = parse_faults("loss=1%; plane=2,LOSS=5%,down=1s..2s ;down=3s..,plane=2;", 4);
  CHECK(faults[0].loss == 0.01);
  CHECK(faults[0].outages.empty());
  CHECK(faults[2].loss == 0.05);
  CHECK((faults[2].outages == std::vector<Outage>{{1s, 2s}, {3s, Duration::max()}}));
  CHECK_FALSE(parse_faults("", 1)[0].any());
  for (const char* bad : {"loss=200%", "loss", "lose=1%", "delay=100", "down=2s..1s", "plane=4",
                          "queue=0", "rate=x"}) {
    CHECK(mentions(complaint_of([&] { parse_faults(std::string("dup=1%,") + bad, 4); }), bad));
  }
  CHECK(mentions(complaint_of([] { parse_faults("plane=1", 4); }), "names no fault"));
}

TEST_CASE("a config gives the same device however it is saved and typed") {
  constexpr std::string_view kClean = R"([device]
address = "fd00::a"
routing = "srv6"
window = 4096
host_delay = "1us"
[[port]]
device = "0000:3b:00.0"
next_hop = "0a:00:00:00:00:ff"
speed = "100G"
)";
  const auto summary = [](const DeviceConfig& config) {
    const transport::Settings& settings = config.transport;
    const PortConfig& port = config.ports.at(0);
    return fmt::format("{} {} {} {} {} {} {}", settings.address.to_string(),
                       static_cast<int>(settings.routing.mode), *settings.congestion.window,
                       settings.congestion.host_delay.count(), port.device,
                       port.next_hop->to_string(), port.speed_mbps);
  };
  using Change = std::pair<std::string, std::string>;
  const auto [usual, typed] = GENERATE(values<Change>({{"[device]", "\xEF\xBB\xBF[device]"},
                                                       {"\n", "\r\n"},
                                                       {"\n", " \t# note\n\n"},
                                                       {"\"", "'"},
                                                       {" = ", "="},
                                                       {"fd00::a", "FD00:0:0::000A"},
                                                       {"fd00::a", "fd00::a/64"},
                                                       {"srv6", " SRv6 "},
                                                       {"4096", "\"4k\""},
                                                       {"4096", "\"4 KiB\""},
                                                       {"4096", "4_096"},
                                                       {"4096", "4096.0"},
                                                       {"1us", "1 \u00B5s"},
                                                       {"1us", "1000 NS"},
                                                       {"0000:3b", "3B"},
                                                       {"0a:00:00:00:00:ff", "0A-00-00-00-00-FF"},
                                                       {"100G", "100 Gb/s"},
                                                       {"100G", "100gbe"},
                                                       {"100G", "100000Mbps"}}));
  std::string text(kClean);
  for (size_t at = 0; (at = text.find(usual, at)) != std::string::npos; at += typed.size())
    text.replace(at, usual.size(), typed);
  REQUIRE(text != kClean);
  CHECK(summary(read(text)) == summary(read(std::string(kClean))));
}

TEST_CASE("a config file with every key") {
  const DeviceConfig config = read(
      "\xEF\xBB\xBF[device]\r\n"
      R"(address = "10.0.0.1/24"
routing = "SRv6"
srh = true
usid_block = "fc00::/16"
evs = 64
ev_fields = [8, 8]
ev_high_half = "udp_port"
udp_port = 4791
p_key = 0x8001
dscp_data = 26
dscp_control = 46
dscp_trimmed = 10
dscp_trimmed_last_hop = 11
window = "256K"
cores = [1]
eal_args = ["--iova-mode=va"]
[[port]]
device = "3B:00.0,txq_inline=1"
address = "fd01::1/64"
next_hop = "02:00:00:00:00:FF"
vlan = 7
mtu = 1500
speed = "100G"
[[port]]
device = "lo"
)");
  const transport::Settings& settings = config.transport;
  CHECK(settings.address.to_string() == "10.0.0.1");
  CHECK(settings.routing.encapsulation() == wire::Encapsulation::kSrv6WithSrh);
  CHECK(path::carrier_of_peer(settings.routing, {}, settings.address).to_string() == "fc00:6001::");
  CHECK(settings.routing.ev_count == 64);
  CHECK(settings.routing.entropy_order == wire::EntropyOrder::kPortHigh);
  CHECK(settings.dialect.udp_port == 4791);
  CHECK(settings.dialect.second_udp_port == 4791);
  CHECK(settings.p_key == 0x8001);
  CHECK(settings.dscp_resend == 26);
  CHECK(settings.dscp_control == 46);
  CHECK(settings.dialect.dscp_trimmed == 10);
  CHECK(settings.congestion.window == 256 << 10);
  CHECK(config.cores == std::vector{1U});
  CHECK(config.eal_arguments.size() == 1);
  const PortConfig& port = config.ports.at(0);
  CHECK(port.kind == PortConfig::Kind::kPci);
  CHECK(port.device == "0000:3b:00.0,txq_inline=1");
  CHECK(port.next_hop->to_string() == "02:00:00:00:00:ff");
  CHECK(port.vlan == 7);
  CHECK(port.speed_mbps == 100000);
  CHECK(config.ports.at(1).kind == PortConfig::Kind::kKernelInterface);
  CHECK(config.largest_path_mtu() == 1024);
}

TEST_CASE("a bad config is refused with its line and cause") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {with("routng = \"ecmp\""), ":3: unknown key 'routng' in [device]; did you mean 'routing'?"},
      {with("routing = \"spray\""),
       ":3: 'routing' must be \"ecmp\", \"structured\" or \"srv6\", not 'spray'"},
      {with("routing = ecmp"), ":3: "},
      {with("", "speed = 100G"), R"(; write values as in "ecmp", "100G")"},
      {with("routing = \u201Cecmp\u201D"), "; write values as in"},
      {with("ROUTING = \"ecmp\""),
       ":3: unknown key 'ROUTING' in [device]; did you mean 'routing'?"},
      {with("", "speed = \"100 GB/s\""), ":6: 'speed' must be a rate in bits"},
      {std::string("\xFF\xFE[\0d\0", 6), ":1: the file is UTF-16"},
      {with("udp_port = 70000"),
       ":3: 'udp_port' must be a whole number from 1 to 65535, not 70000"},
      {with("srh = true"), ":3: 'srh' needs"},
      {with("ev_fields = [16, 16, 1]"), ":3: 'ev_fields'"},
      {with("usid_block = \"fc00::1/32\""), ":3: 'usid_block'"},
      {with("dscp_data = 47"), ":3: 'dscp_data' is 47, which also marks trimmed packets"},
      {with("cores = 3"), ":3: 'cores' must be a list"},
      {with("", "mtu = 100"), ":6: 'mtu'"},
      {with("", "mtu = \"9000\""), "to 65535 without quotes, not '9000'"},
      {with("", "speed = 100"), ":6: 'speed' must be a rate"},
      {with("", "next_hop = \"router\""), ":6: 'next_hop' must be a gateway's IP or MAC"},
      {with("", "next_hop = \"10.0.0.1\""), ":6: an IPv4 gateway needs"},
      {with("", "rx_descriptors = 8"), ":6: 'rx_descriptors' must be"},
      {with("", "[[port]]\ndevice = \"net_null0\""), ":7: 'net_null0' is listed twice"},
      {with("", "[[port]]\ndevice = \"nosuch0\""), ":7: 'device' must be a PCI address"},
      {"[device]\naddress = \"ff02::1\"", ":2: 'address' must be a unicast"},
      {"[device]\naddress = \"fd00::1\"\n[port]",
       ":3: 'port' must be sections, each written [[port]]"},
      {"[device]\naddress = \"fd00::1\"", "needs 'port'"},
      {"", "needs 'device'"}};
  for (const auto& each : cases) {
    const std::string complaint = complaint_of([&] { read(each.first); });
    INFO(complaint);
    CHECK(mentions(complaint, each.second));
  }
  CHECK(mentions(complaint_of([] { read_device_config("/no/such.toml"); }),
                 "/no/such.toml: No such file"));
  CHECK(mentions(complaint_of([] { read_device_config("/"); }), "Is a directory"));
  CHECK(complaint_of([] { parse_device_config("\nx = 1", "my file"); }).starts_with("my file:2: "));
}
