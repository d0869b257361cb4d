// The files that people write, and those that we store.
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "config/faults.hpp"
#include "control/channel.hpp"
#include "control/evs.hpp"
#include "control/policy.hpp"
#include "control/store.hpp"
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

std::vector<std::string> configs() {
  return {
      kPlanned,
      "[device]\naddress = '10.0.0.1'\nrouting = 'structured'\nev_fields = [8, 8]\nwindow = '64K'\n"
      "base_rtt = '9us'\ncores = [1]\n[[port]]\ndevice = 'lo'\n",
      "[device]\naddress = 'fd00::1'\nrouting = 'srv6'\nsrh = true\nusid_block = "
      "'fc00::/16'\n[[port]]\ndevice = 'lo'\n",
      "loss=1%,plane=2;down=1s..2s;rate=25G,queue=9,delay=1us",
      "duration = '1ms'\n[fabric]\nkind = 'rail-only'\nradix = 4\nrails = 2\nhosts = 8\nspeed = "
      "'100G'\n"
      "[switch]\nqueue = 9\n[transport]\nevs = 8\n[[workload]]\nkind = 'flow'\nfrom = 0\nto = "
      "2\nsize = '1M'\n"
      "[[fault]]\ntarget = 'p0.h*'\nkind = 'flap'\nperiod = '1ms'\n[[slow_host]]\nhost = 1\nrate = "
      "'1G'\n"};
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
    transport::deal_evs(device.transport, static_cast<path::Plane>(device.ports.size()), random);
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
  const toml::table root = toml::parse("[fabric]\nradix = 4\nhosts = 3");
  const auto fabric = fabric::read_fabric(config::TableReader(root, "the file", {"fabric"}));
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
  for (const mapper::Finding& finding : mapper::diagnose(survey)) {
    expect(!finding.suspects.empty() && finding.loss >= 0 && finding.loss <= 1,
           "a finding makes sense");
  }
}

}  // namespace

const Target kConfig{"config", read_config, configs};
const Target kState{"state", read_state, states};
const Target kSurvey{"survey", read_survey, surveys};

}  // namespace mrc::fuzz
