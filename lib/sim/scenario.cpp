#include "sim/scenario.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <string_view>

#include "base/error.hpp"
#include "base/files.hpp"
#include "config/transport_keys.hpp"
#include "fabric/network.hpp"
#include "path/ev_profile.hpp"

namespace mrc::sim {
namespace {

using config::assign;
using config::TableReader;

constexpr double kBytesPerHost = 200e3;
constexpr double kBytesPerFlow = 40e3;
constexpr double kBytesPerRoceQp = 1.5e3;

enum class TrafficPattern : uint8_t { kFlow, kPermutation, kIncast, kRing, kAllToAll };

// Refuses a scenario that would not fit in memory, before anything large is allocated.
class MemoryBudget {
 public:
  void spend(double bytes, const TableReader& table, std::string_view key) {
    spent_ += bytes;
    if (spent_ <= limit_) return;
    table.fail(key, fmt::format("this would take about {:.0f} GiB of memory, and only "
                                "{:.0f} GiB are available; use fewer hosts, planes or flows",
                                spent_ / 0x1p30, limit_ / 0x1p30));
  }

 private:
  static double limit() {
    const auto all = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    const auto allowed =
        config::parse_count(first_line_of("/sys/fs/cgroup/memory.max").value_or(""));
    return 0.8 * (allowed ? std::min(all, static_cast<double>(*allowed)) : all);
  }

  double limit_ = limit();
  double spent_ = 0;
};

class WorkloadReader {
 public:
  WorkloadReader(const toml::table& section, Scenario& scenario, double scale, MemoryBudget& budget)
      : table_(section, "[[workload]]",
               {"kind", "from", "to", "hosts", "shift", "size", "start", "posted"}),
        scenario_(scenario),
        budget_(budget) {
    if (const auto size = table_.size("size", 1, uint64_t{1} << 50)) {
      model_.size =
          std::max<uint64_t>(static_cast<uint64_t>(static_cast<double>(*size) * scale), 1);
    } else if (!scenario.duration) {
      table_.fail(
          "size",
          "a workload without a 'size' never ends; give it one, or give the run a 'duration'");
    }
    model_.start = table_.duration("start").value_or(0ns);
    if (scenario.duration && model_.start >= *scenario.duration)
      table_.fail("start", "this workload would start after the run's end; raise 'duration'");
    model_.posted = table_.size("posted", 4096, 1 << 30).value_or(32 << 20);
  }

  void read() {
    constexpr const char* kKinds =
        R"("flow", "permutation", "incast", "ring-all-reduce" or "all-to-all")";
    const auto pattern =
        table_.parsed("kind", kKinds,
                      config::one_of<TrafficPattern>({{"flow", TrafficPattern::kFlow},
                                                      {"permutation", TrafficPattern::kPermutation},
                                                      {"incast", TrafficPattern::kIncast},
                                                      {"ring-all-reduce", TrafficPattern::kRing},
                                                      {"all-to-all", TrafficPattern::kAllToAll}}));
    if (!pattern) table_.expect("kind", kKinds);
    if (pattern == TrafficPattern::kFlow) return add(host("from"), host("to"), model_);

    const std::vector<uint32_t> hosts = members(pattern == TrafficPattern::kIncast ? 1 : 2);
    const auto count = static_cast<double>(hosts.size());
    budget_.spend(count * (pattern == TrafficPattern::kAllToAll ? count : 1) * kBytesPerFlow,
                  table_, "kind");
    if (pattern == TrafficPattern::kPermutation) return add_permutation(hosts);
    if (pattern == TrafficPattern::kRing) return add_ring(hosts);
    const auto receivers = pattern == TrafficPattern::kIncast ? std::vector{host("to")} : hosts;
    for (size_t from = 0; from < hosts.size(); ++from) {
      for (size_t step = 1; step <= receivers.size(); ++step) {
        const uint32_t to = receivers[(from + step) % receivers.size()];
        if (hosts[from] != to) add(hosts[from], to, model_);
      }
    }
  }

 private:
  const fabric::Topology& topology() const { return scenario_.fabric.topology; }

  uint32_t host(const char* key) const {
    if (!table_.has(key)) table_.expect(key, "a host's number");
    return static_cast<uint32_t>(*table_.integer(key, 0, topology().hosts - 1));
  }

  std::vector<uint32_t> members(size_t least) const {
    std::vector<uint32_t> hosts(topology().hosts);
    std::iota(hosts.begin(), hosts.end(), 0);
    if (const auto listed = table_.integers("hosts", 0, topology().hosts - 1))
      hosts.assign(listed->begin(), listed->end());
    if (hosts.size() < least)
      table_.expect("hosts", fmt::format("a list of at least {} of the fabric's hosts", least));
    return hosts;
  }

  void add(uint32_t from, uint32_t to, FlowPlan flow) {
    if (from == to || !topology().connects(from, to)) {
      table_.fail("kind", fmt::format("the fabric has no path from host {} to host {}", from, to));
    }
    flow.from = from;
    flow.to = to;
    scenario_.flows.push_back(flow);
  }

  void add_permutation(const std::vector<uint32_t>& hosts) {
    std::vector<uint32_t> targets = hosts;
    if (const auto shift = table_.integer("shift", 1, static_cast<int64_t>(hosts.size()) - 1)) {
      std::rotate(targets.begin(), targets.begin() + *shift, targets.end());
    } else {
      Random random(scenario_.seed);  // Sattolo's shuffle pairs no host with itself.
      for (size_t last = targets.size() - 1; last > 0; --last)
        std::swap(targets[last], targets[random.below(last)]);
    }
    for (size_t i = 0; i < hosts.size(); ++i) add(hosts[i], targets[i], model_);
  }

  // Each of the n hosts sends 2(n - 1) chunks, each 1/n of the data. The reduction takes no time.
  void add_ring(const std::vector<uint32_t>& hosts) {
    if (!model_.size) table_.expect("size", "the size of the data to reduce");
    const size_t first = scenario_.flows.size();
    FlowPlan flow = model_;
    flow.head_start = (*model_.size + hosts.size() - 1) / hosts.size();
    flow.size = 2 * (hosts.size() - 1) * flow.head_start;
    for (size_t i = 0; i < hosts.size(); ++i) {
      flow.fed_by = first + (i + hosts.size() - 1) % hosts.size();
      add(hosts[i], hosts[(i + 1) % hosts.size()], flow);
    }
  }

  TableReader table_;
  Scenario& scenario_;
  MemoryBudget& budget_;
  // Every flow of this workload starts as a copy of this plan.
  FlowPlan model_{};
};

// Unless the scenario says otherwise, a simulated host responds as promptly as a hardware NIC.
void read_transport(const toml::table* section, Scenario& scenario) {
  transport::Settings& settings = scenario.host_settings = scenario.fabric.settings_of(0);
  settings.send_burst = 1;
  settings.congestion.least_cap_per_plane = 4;
  settings.congestion.host_delay = 0ns;
  settings.congestion.ack_interval = 16 << 10;
  if (section == nullptr) return;
  const TableReader table(
      *section, "[transport]",
      {"evs", "spray", "mpr", "congestion", "window", "base_rtt", "host_delay", "ack_interval"});
  assign(settings.routing.ev_count, table.integer("evs", 1, path::kMaxEvs / 2));
  assign(settings.routing.spray, table.flag("spray"));
  assign(scenario.mpr, table.integer("mpr", 1, 255));
  config::read_congestion(table, settings.congestion);
}

// The default sizes grow with the speed of a host, which is that of RoCE's links.
RoceSettings read_roce(const toml::table* section, const fabric::Fabric& fabric) {
  static const toml::table none;
  const TableReader table(section != nullptr ? *section : none, "[roce]",
                          {"qps", "pfc", "dcqcn", "convergence", "timeout", "buffer", "ecn_from",
                           "ecn_to", "cnp_interval", "cut_interval", "rate_timer"});
  const double gbps = std::max(fabric.topology.planes * fabric.bits_per_second / 1e9, 10.0);
  RoceSettings roce{.buffer = 320e3 * gbps, .ecn_from = 4e3 * gbps, .ecn_to = 16e3 * gbps};
  // A timeout must outlast a round trip, and a wait behind a full buffer.
  roce.timeout = std::max(
      {roce.timeout, 4 * fabric.base_rtt(),
       from_seconds(2 * roce.ecn_to * 8 / fabric.topology.planes / fabric.bits_per_second)});
  assign(roce.qps, table.integer("qps", 1, kMostRoceQps));
  assign(roce.pfc, table.flag("pfc"));
  assign(roce.dcqcn, table.flag("dcqcn"));
  assign(roce.convergence, table.duration("convergence"));
  assign(roce.buffer, table.size("buffer", 64 << 10, uint64_t{1} << 32));
  assign(roce.ecn_from, table.size("ecn_from", 0, uint64_t{1} << 32));
  assign(roce.ecn_to, table.size("ecn_to", 1, uint64_t{1} << 32));
  if (roce.ecn_to <= roce.ecn_from) {
    table.fail(table.has("ecn_to") ? "ecn_to" : "ecn_from",
               fmt::format("'ecn_to' ({:.0f} bytes) must be above 'ecn_from' ({:.0f})", roce.ecn_to,
                           roce.ecn_from));
  }
  for (const auto& [key, time] : {std::pair{"timeout", &roce.timeout},
                                  {"cnp_interval", &roce.cnp_interval},
                                  {"cut_interval", &roce.cut_interval},
                                  {"rate_timer", &roce.rate_timer}}) {
    assign(*time, table.duration(key));
    if (table.has(key) && (*time < 1us || *time > 100s)) table.expect(key, "from 1us to 100s");
  }
  return roce;
}

SlowHost read_slow_host(const toml::table& section, const fabric::Topology& topology) {
  const TableReader table(section, "[[slow_host]]", {"host", "rate", "ring"});
  for (const char* key : {"host", "rate"}) {
    if (!table.has(key))
      table.expect(key, "a slow host has a 'host' number and the 'rate' at which it receives");
  }
  return {static_cast<uint32_t>(*table.integer("host", 0, topology.hosts - 1)), *table.rate("rate"),
          static_cast<uint32_t>(table.integer("ring", 64, 32768).value_or(512))};
}

}  // namespace

Scenario read_scenario(const std::string& path, const Variation& variation) {
  const toml::table root = TableReader::parse_text(TableReader::read_file(path), path);
  const TableReader file(root, "the file",
                         {"title", "context", "seed", "duration", "sample", "fabric", "switch",
                          "transport", "roce", "workload", "slow_host", "fault"});
  Scenario scenario;
  scenario.title = file.text("title").value_or(std::filesystem::path(path).stem());
  scenario.context = file.text("context").value_or("");
  scenario.seed = variation.seed.value_or(file.integer("seed", 0, INT64_MAX).value_or(1));
  scenario.duration = file.duration("duration");
  scenario.sample = file.duration("sample");
  for (const char* key : {"duration", "sample"}) {
    if (file.duration(key).value_or(1us) < 1us) file.expect(key, "at least 1us");
  }

  fabric::Fabric& fabric = scenario.fabric = fabric::read_fabric(file);
  MemoryBudget budget;
  budget.spend(static_cast<double>(fabric::Network::memory_needed(fabric.topology)), file,
               "fabric");
  scenario.faults = fabric::read_faults(file, fabric.topology);
  if (variation.without_faults) scenario.faults.clear();
  scenario.roce = read_roce(file.table("roce"), fabric);
  assign(scenario.roce.qps, variation.roce_qps);
  const bool keeps_one_path = variation.transport != Transport::kMrc;
  if (keeps_one_path) {
    scenario.merged_planes = fabric.topology.planes;
    fabric::merge_planes(fabric, scenario.faults);
    fabric.routing = {.mode = path::RoutingMode::kEcmp};
  }
  read_transport(file.table("transport"), scenario);
  if (keeps_one_path) scenario.host_settings.routing.spray = false;

  if (!file.has("workload")) file.expect("workload", "a [[workload]] section");
  for (const toml::table* section : file.tables("workload"))
    WorkloadReader(*section, scenario, variation.scale, budget).read();
  // Each sender keeps up to a window of frames in the network.
  const double window =
      1.5 * scenario.host_settings.congestion.bytes_per_second * to_seconds(fabric.base_rtt());
  const auto senders =
      static_cast<double>(std::min<size_t>(scenario.flows.size(), fabric.topology.hosts));
  budget.spend(senders * (2 * kBytesPerHost + window), file, "workload");
  if (variation.transport == Transport::kRoce) {
    budget.spend(static_cast<double>(scenario.flows.size()) * scenario.roce.qps * kBytesPerRoceQp,
                 file, "workload");
  }

  for (const toml::table* section : file.tables("slow_host"))
    scenario.slow_hosts.push_back(read_slow_host(*section, fabric.topology));
  return scenario;
}

Scenario mapping_scenario(const fabric::Fabric& fabric, std::vector<fabric::Fault> faults,
                          Duration duration) {
  Scenario scenario{
      .duration = duration, .fabric = fabric, .faults = std::move(faults), .maps = true};
  read_transport(nullptr, scenario);
  return scenario;
}

}  // namespace mrc::sim
