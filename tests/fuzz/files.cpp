// The files that people write, and those that we store.
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "config/faults.hpp"
#include "control/model/control_socket.hpp"
#include "control/model/evs.hpp"
#include "control/model/policy.hpp"
#include "control/model/store.hpp"
#include "fuzz/targets.hpp"
#include "mapper/diagnosis.hpp"
#include "sim/simulation.hpp"

namespace mrc::fuzz {
namespace {

constexpr const char* kPlanned = R"([device]
address = "fd00:6d:7263:2::1:0"
routing = "srv6"
evs = 16
[clos]
t1s = 2
t2s = 2
deny = ["p0.t1.1"]
hosts = 8
rails = 1
hosts_per_t0 = 2
t0s_per_pod = 2
pods = 2
[[port]]
device = "net_null0"
next_hop = "02:00:00:00:00:01"
[[port]]
device = "3b:00.0"
address = "fd01::1/64"
next_hop = "fd01::ff"
mtu = 1500
vlan = 7
speed = "100G"
)";

constexpr const char* kStructured = R"(port = [{device = "lo"}]
[device]
address = "10.0.0.1"
routing = "structured"
ev_fields = [8, 8]
window = "64K"
base_rtt = "9us"
cores = [1]
)";

constexpr const char* kWithSrh = R"(port = [{device = "lo"}]
device = {address = "fd00::1", routing = "srv6", srh = true, usid_block = "fc00::/16"}
)";

constexpr const char* kScenario = R"(duration = "1ms"
switch = {queue = 9}
transport = {evs = 8}
workload = [{kind = "flow", from = 0, to = 2, size = "1M"}]
fault = [{target = "p0.h*", kind = "flap", period = "1ms"}]
slow_host = [{host = 1, rate = "1G"}]
[fabric]
kind = "rail-only"
radix = 4
rails = 2
hosts = 8
)";

std::vector<std::string> configs() {
  return {kPlanned, kStructured, kWithSrh, kScenario,
          "loss=1%,plane=2;down=1s..2s;rate=25G,queue=9,delay=1us"};
}

void read_config(Input input) {
  const std::string_view text = text_of(input);
  const MemoryFile file(input);
  if (text.find("[fabric]") != std::string::npos) {
    // Large fabrics are sound, and slow.
    const toml::table root = config::TableReader::parse_text(text, "");
    if (root["fabric"]["radix"].value_or(0) <= 16) sim::read_scenario(file.path(), {});
  } else if (text.find('[') == std::string::npos) {
    config::parse_faults(text, 4);
  } else {
    const config::DeviceConfig device = config::read_device_config(file.path());
    Random random(1);
    transport::generate_evs(device.transport, device.planes(), random);
    device.largest_path_mtu();
  }
}

std::vector<std::string> states() {
  control::State state{.disabled_ports = {1},
                       .denied = {"p0.t0.1-t1.1", "p1.t2.0", "p0/0x00000007"}};
  state.formats[1] = {{true}, MRC_CTL_EV_FMT_MODE_STEV, {16, 16}};
  state.formats[2] = {{true}, MRC_CTL_EV_FMT_MODE_SRV6, {32, 16}};
  const auto ev = path::EvName::parse("p1/fcbb:bb00:2400::+fcbb:bb00:6400::");
  state.ev_profiles[0] = {{true}, MRC_CTL_EV_MODE_AUTO, {}, 8};
  state.ev_profiles[1] = {{true}, MRC_CTL_EV_MODE_GEN, 1, 4, 1, 3, {{16, 5}, {16, 0, 1, 9, 0xFF}}};
  state.ev_profiles[2] = {{true}, MRC_CTL_EV_MODE_EXP, 2, 1, 1, 0, {}, {ev}, {*ev}};
  state.cc_profiles[0] = {{true}, true, mrc_ctl_cc_nscc_cfg{.gamma = 0.5, .max_cwnd = 65536}};
  return {control::text_of(encode(state))};
}

void read_state(Input input) {
  static const config::DeviceConfig kDevice = config::parse_device_config(kPlanned, "");
  const MemoryFile file(input);
  const control::State state = control::load_state(file.path());
  try {
    expect(encode(control::decode(encode(state))) == encode(state),
           "a state is stored as it was read");
    policy_of(state, kDevice, {}, {});
    leaves_a_plane(state, kDevice);
    for (const auto& [id, profile] : state.ev_profiles) evs_of(state, kDevice, id);
  } catch (const Error& error) {
    expect(false, error.what());  // what has been taken must be usable
  }
}

std::vector<std::string> surveys() {
  const auto fabric = fabric::parse_fabric("[fabric]\nradix = 4\nhosts = 3");
  const sim::Scenario scenario = sim::mapping_scenario(
      fabric, {{.cables = {0}, .kind = fabric::Fault::Kind::kLoss, .value = 0.2}, {.cables = {4}}},
      30ms);
  sim::Simulation simulation(scenario);
  simulation.run();
  return {control::text_of(encode(simulation.survey()))};
}

void read_survey(Input input) {
  control::Survey survey;
  try {
    survey = control::decode_survey(control::parse_document(text_of(input)));
  } catch (const control::Json::exception&) {
    return;
  }
  for (const mapper::FabricFinding& finding : mapper::diagnose(survey)) {
    expect(!finding.suspects.empty() && finding.loss >= 0 && finding.loss <= 1,
           "a finding makes sense");
  }
}

}  // namespace

const FuzzTarget kConfig{"config", read_config, configs};
const FuzzTarget kState{"state", read_state, states};
const FuzzTarget kSurvey{"survey", read_survey, surveys};

}  // namespace mrc::fuzz
