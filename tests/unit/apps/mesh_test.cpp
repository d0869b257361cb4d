// The probes and the verdict of mrc_mesh_bw, on a model of a cluster whose hosts are often
// descheduled.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/random.hpp"
#include "perf/mesh/probing.hpp"
#include "perf/mesh/verdict.hpp"
#include "support/catch.hpp"

using namespace mrc;
using namespace mrc::test;
namespace mesh = mrc::perf::mesh;

namespace {

// One direction of a host's port.
struct ModelLink {
  double loss = 0;
  uint32_t largest_payload = 4096;
  Duration time_per_large_probe = 5us;
  uint32_t queue = 1000;
};

const std::map<std::string, ModelLink> kModelFaults{
    {"silent", {.loss = 1}},
    {"1% loss", {.loss = 0.01}},
    {"half lost", {.loss = 0.5}},
    {"small MTU", {.largest_payload = 1024}},
    {"low rate", {.time_per_large_probe = 300us}},
    {"very low rate", {.time_per_large_probe = 4ms}},
    {"policer", {.queue = 8}},
};

class ModelCluster {
 public:
  explicit ModelCluster(uint32_t ranks, const char* pattern = "ring", uint32_t planes = 2)
      : pairs(mesh::pairs_of({.pattern = pattern, .ranks = ranks})), hosts(ranks) {
    for (uint32_t rank = 0; rank < ranks; ++rank) {
      hosts[rank].name = fmt::format("h{}", rank);
      hosts[rank].ports.assign(planes, {.mtu = 9000, .path_mtu = 4096, .speed_mbps = 100'000});
      hosts[rank].plane_bytes.assign(planes, 1);
    }
    for (size_t index = 0; index < pairs.size(); ++index)
      hosts[pairs[index].to].deliveries[std::to_string(index)] = {10, true, true};
  }

  void spoil(uint32_t rank, uint32_t plane, const std::string& fault, const std::string& way = "") {
    if (way != "in") out_[{rank, plane}] = kModelFaults.at(fault);
    if (way != "out") in_[{rank, plane}] = kModelFaults.at(fault);
  }

  void deliver(uint32_t from, uint32_t to, double gbps) {
    for (size_t index = 0; index < pairs.size(); ++index) {
      if (pairs[index].from == from && pairs[index].to == to)
        hosts[to].deliveries[std::to_string(index)] = {gbps, gbps > 0, gbps > 0};
    }
  }

  // Returns the findings as "rank/plane symptom", with a question mark if the blame is ambiguous.
  std::string verdict() {
    for (uint32_t rank = 0; rank < hosts.size(); ++rank) probe_from(rank);
    std::vector<std::string> words;
    for (const auto& finding : mesh::judge(hosts, mesh::rates_of(pairs, hosts), 2s)) {
      CHECK(mentions(finding.text, "ambiguous") == finding.ambiguous);
      words.push_back(fmt::format("{}/{} {}{}", finding.rank,
                                  finding.plane ? std::to_string(*finding.plane) : "host",
                                  finding.symptom, finding.ambiguous ? "?" : ""));
    }
    return fmt::format("{}", fmt::join(words, ", "));
  }

  std::vector<mesh::RankPair> pairs;
  std::vector<mesh::RankEvidence> hosts;
  // No probe passes between a rank below this number and any other rank, on plane 0.
  uint32_t partition = 0;
  size_t probes_sent = 0;

 private:
  void probe_from(uint32_t rank) {
    std::vector<mesh::ProbeTarget> targets;
    for (const uint32_t peer : mesh::probed_ranks(rank, static_cast<uint32_t>(hosts.size()))) {
      const size_t planes = std::min(hosts[rank].ports.size(), hosts[peer].ports.size());
      targets.push_back({peer, {.global = {0, peer}}, static_cast<uint32_t>(planes), 4096});
    }
    hosts[rank].paths = mesh::probe_paths(
        targets, 92, [&](auto burst, Duration timeout) { carry(rank, burst, timeout); },
        [](const auto& work) { work(); });
  }

  // A stall begins at any probe, and delays that probe and all later ones.
  void carry(uint32_t from, std::span<mrc_ext_probe> burst, Duration timeout) {
    probes_sent += burst.size();
    const size_t stall_at = random_.below(burst.size());
    const Duration stall = random_.chance(0.02) ? 150ms : random_.chance(0.3) ? 8ms : 0ms;
    std::map<std::pair<uint32_t, uint32_t>, uint32_t> queued;
    for (size_t index = 0; index < burst.size(); ++index) {
      mrc_ext_probe& probe = burst[index];
      const auto to = static_cast<uint32_t>(probe.peer.global.interface_id);
      const uint32_t ahead = probe.payload > 0 ? queued[{to, probe.plane}]++ : 0;
      Duration time = 20us + (index >= stall_at ? stall : 0ms);
      bool lost = probe.plane == 0 && (from < partition) != (to < partition);
      for (const ModelLink& link : {out_[{from, probe.plane}], in_[{to, probe.plane}]}) {
        lost = lost || random_.chance(link.loss) || probe.payload > link.largest_payload ||
               ahead >= link.queue;
        time += ahead * link.time_per_large_probe;
      }
      for (const ModelLink& link : {out_[{to, probe.plane}], in_[{from, probe.plane}]})
        lost = lost || random_.chance(link.loss);
      probe.round_trip_ns = lost || time > timeout ? 0 : time.count();
    }
  }

  Random random_{seed()};
  std::map<std::pair<uint32_t, uint32_t>, ModelLink> out_;
  std::map<std::pair<uint32_t, uint32_t>, ModelLink> in_;
};

}  // namespace

TEST_CASE("each mesh pattern has its pairs") {
  const auto degrees = [](const char* pattern, uint64_t shuffle) {
    std::vector<std::pair<int, int>> out_and_in(5);
    for (const auto& pair : mesh::pairs_of({.pattern = pattern, .ranks = 5, .seed = shuffle})) {
      REQUIRE(pair.from != pair.to);
      ++out_and_in[pair.from].first;
      ++out_and_in[pair.to].second;
    }
    return out_and_in;
  };
  using Degrees = std::vector<std::pair<int, int>>;
  for (uint64_t shuffle = 0; shuffle < 20; ++shuffle)
    CHECK(degrees("permutation", shuffle) == Degrees(5, {1, 1}));
  CHECK(degrees("ring", 0) == Degrees(5, {1, 1}));
  CHECK(degrees("all-to-all", 0) == Degrees(5, {4, 4}));
  CHECK(degrees("incast", 0) == Degrees{{0, 4}, {1, 0}, {1, 0}, {1, 0}, {1, 0}});
  CHECK(mesh::fairness({3, 3, 3}) == 1);
  CHECK(mesh::fairness({8, 0, 0, 0}) == 0.25);
}

TEST_CASE("a healthy cluster has no finding, however its hosts stall") {
  ModelCluster cluster(GENERATE(2U, 4U));
  for (int run = 0; run < (full_run() ? 200 : 5); ++run) {
    const std::string findings = cluster.verdict();
    CAPTURE(findings);
    REQUIRE(findings.empty());
  }
}

TEST_CASE("a faulty port is named, and none of its peers") {
  using Case = std::pair<std::string, std::string>;
  const auto [fault, symptom] =
      GENERATE(Case{"silent", "silent"}, Case{"1% loss", "lossy"}, Case{"half lost", "lossy"},
               Case{"small MTU", "mtu"}, Case{"low rate", "slow"}, Case{"very low rate", "slow"},
               Case{"policer", "slow"});
  const std::string way = GENERATE("in", "out");
  CAPTURE(fault, way);
  ModelCluster three(3);
  three.spoil(0, 1, fault, way);
  CHECK(three.verdict() == "0/1 " + symptom);
}

TEST_CASE("two faulty hosts are both named") {
  ModelCluster cluster(4);
  cluster.spoil(1, 0, "silent");
  cluster.spoil(2, 0, "low rate", "in");
  cluster.spoil(2, 1, "small MTU", "out");
  CHECK(cluster.verdict() == "1/0 silent, 2/0 slow, 2/1 mtu");
}

TEST_CASE("a host that is slow on every plane is found by comparing hosts") {
  ModelCluster cluster(4);
  for (const uint32_t plane : {0, 1}) cluster.spoil(3, plane, "low rate");
  CHECK(cluster.verdict() == "3/0 slow, 3/1 slow");
}

TEST_CASE("blame that the probes cannot settle is called ambiguous") {
  ModelCluster two(2);
  two.spoil(1, 1, "silent");
  CHECK(two.verdict() == "0/1 silent?, 1/1 silent?");
  two.hosts[1].ports[1].link_up = false;
  CHECK(two.verdict() == "1/1 down");

  ModelCluster three(3);
  for (const uint32_t rank : {0, 1}) three.spoil(rank, 0, "silent");
  CHECK(three.verdict() == "0/0 silent?, 1/0 silent?, 2/0 silent?");

  ModelCluster split(4);
  split.partition = 2;
  CHECK(split.verdict() == "0/0 silent?, 1/0 silent?, 2/0 silent?, 3/0 silent?");
}

TEST_CASE("a port is compared with the other hosts' ports") {
  ModelCluster cluster(4);
  cluster.hosts[0].ports[1].path_mtu = 1024;
  cluster.hosts[1].ports[0].speed_mbps = 25'000;
  cluster.hosts[2].ports[0].link_was_down = true;
  cluster.hosts[3].ports.pop_back();
  cluster.hosts[3].plane_bytes.pop_back();
  CHECK(cluster.verdict() == "0/1 mtu, 1/0 slow, 2/0 flapping, 3/1 missing");
}

TEST_CASE("a rank sends no more probes in a large cluster than in a small one") {
  const auto probes_per_rank = [](uint32_t ranks) {
    ModelCluster cluster(ranks, "ring", 1);
    cluster.spoil(ranks - 1, 0, "silent");
    CHECK(cluster.verdict() == fmt::format("{}/0 silent", ranks - 1));
    return cluster.probes_sent / ranks;
  };
  CHECK(probes_per_rank(full_run() ? 512 : 24) < 2 * probes_per_rank(6));
}

TEST_CASE("a host under the limit is named, and not the host that writes to it") {
  ModelCluster cluster(4);
  cluster.deliver(1, 2, 1);
  CHECK(cluster.verdict().empty());
  cluster.hosts[3].least_gbps = 5;
  CHECK(cluster.verdict() == "1/host slow?");
  cluster.deliver(2, 3, 1);
  CHECK(cluster.verdict() == "2/host slow");
  cluster.spoil(2, 0, "silent");
  CHECK(cluster.verdict() == "2/0 silent");
}

TEST_CASE("writes that stall where probes pass are a finding") {
  ModelCluster cluster(4, GENERATE("ring", "all-to-all"));
  for (const uint32_t peer : {0, 1, 3}) {
    cluster.deliver(peer, 2, 0);
    cluster.deliver(2, peer, 0);
  }
  CHECK(cluster.verdict() == "2/host stalled");
}

TEST_CASE("a host's rate is what it wrote, split by the planes' payload") {
  ModelCluster cluster(3, "incast");
  cluster.hosts[1].plane_bytes = {300, 100};
  const mesh::Rates rates = mesh::rates_of(cluster.pairs, cluster.hosts);
  CHECK(rates.hosts[0].gbps() == 20);
  CHECK(rates.hosts[1].planes == std::vector{7.5, 2.5});
}

TEST_CASE("another rank's evidence is escaped, and may name only ranks that exist") {
  const auto message = mesh::to_message({.name = "h\033[2J",
                                         .ports = {{.device = "p\n"}},
                                         .paths = {{.peer = 3}},
                                         .plane_bytes = {0}});
  const mesh::RankEvidence read = mesh::evidence_from(message, 4);
  CHECK(read.name == "h\\x1b[2J");
  CHECK(read.ports.at(0).device == "p\\x0a");
  CHECK(mentions(complaint_of([&] { mesh::evidence_from(message, 3); }), "do not exist"));
}
