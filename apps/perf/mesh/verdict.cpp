#include "perf/mesh/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "perf/mesh/blame.hpp"
#include "perf/mesh/symptoms.hpp"

namespace mrc::perf::mesh {
namespace {

// A busy host can leave a pair idle for a shorter time than this.
constexpr Duration kLongStall = 1s;

constexpr const char* kAmbiguity =
    "The blame is ambiguous, because the fault may be at either host or between them";

// Each step adds findings only for what the earlier steps have left unexplained.
class Judge {
 public:
  Judge(std::span<const RankEvidence> ranks, const Rates& rates) : ranks_(ranks), rates_(rates) {
    std::vector<uint32_t> times;
    for (const RankEvidence& rank : ranks) {
      for (const PortEvidence& port : rank.ports)
        largest_path_mtu_ = std::max(largest_path_mtu_, port.path_mtu);
      for (const PathEvidence& path : rank.paths) {
        if (path.least_us > 0) times.push_back(path.least_us);
      }
    }
    std::ranges::sort(times);
    if (!times.empty()) good_us_ = times[times.size() / 4];
  }

  std::vector<Finding> run(Duration window) {
    const auto planes = static_cast<uint32_t>(rates_.hosts.front().planes.size());
    for (uint32_t plane = 0; plane < planes; ++plane) {
      judge_links(plane);
      for (const PathSymptom& symptom : kPathSymptoms) judge_paths(plane, symptom);
      // These faults do not fail a probe, so they must not excuse the ones that do.
      judge_settings(plane);
    }
    judge_writes(window);
    judge_rates();
    std::ranges::sort(findings_, {},
                      [](const Finding& each) { return std::tuple(each.rank, each.plane); });
    return std::move(findings_);
  }

 private:
  std::string host(uint32_t rank) const {
    return fmt::format("rank {} ({})", rank, ranks_[rank].name);
  }

  const PortEvidence* port_of(uint32_t rank, uint32_t plane) const {
    return plane < ranks_[rank].ports.size() ? &ranks_[rank].ports[plane] : nullptr;
  }

  // Returns the ranks that have a finding on `plane`, or any finding if no plane is given.
  std::set<uint32_t> found_faulty(std::optional<uint32_t> plane = std::nullopt) const {
    std::set<uint32_t> ranks;
    for (const Finding& finding : findings_) {
      if (!plane || finding.plane == plane) ranks.insert(finding.rank);
    }
    return ranks;
  }

  void add_for_port(uint32_t rank, uint32_t plane, const char* symptom, const std::string& rest) {
    const PortEvidence* port = port_of(rank, plane);
    findings_.push_back(
        {rank, plane, symptom,
         fmt::format("Plane {} of rank {} ({}{}) {}.", plane, rank, ranks_[rank].name,
                     port ? ", port " + port->device : "", rest)});
  }

  void judge_links(uint32_t plane) {
    for (uint32_t rank = 0; rank < ranks_.size(); ++rank) {
      const PortEvidence* port = port_of(rank, plane);
      if (plane >= ranks_[rank].plane_bytes.size()) {
        add_for_port(rank, plane, "missing",
                     "is missing: other hosts have that plane. Add its port to the config");
      } else if (port != nullptr && !port->link_up) {
        add_for_port(rank, plane, "down",
                     "is down: the port has no link. Check its cable and its switch port");
      } else if (port != nullptr && port->link_was_down) {
        add_for_port(rank, plane, "flapping",
                     "is flapping: its link was down during the run. Check its cable and optics");
      }
    }
  }

  void judge_settings(uint32_t plane) {
    std::vector<uint32_t> speeds;
    for (uint32_t rank = 0; rank < ranks_.size(); ++rank) {
      if (const PortEvidence* port = port_of(rank, plane); port != nullptr && port->speed_mbps > 0)
        speeds.push_back(port->speed_mbps);
    }
    std::ranges::sort(speeds);
    const uint32_t usual_speed = speeds.empty() ? 0 : speeds[speeds.size() / 2];
    const std::set<uint32_t> known = found_faulty(plane);
    for (uint32_t rank = 0; rank < ranks_.size(); ++rank) {
      const PortEvidence* port = port_of(rank, plane);
      if (port == nullptr || known.contains(rank)) continue;
      if (port->path_mtu < largest_path_mtu_) {
        add_for_port(rank, plane, "mtu",
                     fmt::format("has too small an MTU: {} bytes allow a path MTU of {}, and other "
                                 "ports allow {}. Raise the port's MTU, or pass --mtu {}",
                                 port->mtu, port->path_mtu, largest_path_mtu_, port->path_mtu));
      } else if (port->speed_mbps > 0 && port->speed_mbps < usual_speed) {
        add_for_port(rank, plane, "slow",
                     fmt::format("is slow: its link runs at {:g} Gb/s, and other hosts' at {:g}. "
                                 "Check its cable and the speed of its switch port",
                                 port->speed_mbps / 1e3, usual_speed / 1e3));
      }
    }
  }

  void judge_paths(uint32_t plane, const PathSymptom& symptom) {
    std::vector<TestedPath> tested;
    std::vector<const PathEvidence*> evidence;
    for (uint32_t rank = 0; rank < ranks_.size(); ++rank) {
      for (const PathEvidence& path : ranks_[rank].paths) {
        const auto faulty = path.plane == plane ? symptom.test(path, good_us_) : std::nullopt;
        if (!faulty) continue;
        tested.push_back({rank, path.peer, *faulty});
        evidence.push_back(&path);
      }
    }
    for (const Blame& blame : assign_blame(tested, found_faulty(plane))) {
      const TestedPath& path = tested[blame.path];
      const std::string seen = fmt::format("from rank {} to rank {}, {}", path.from, path.to,
                                           symptom.describe(*evidence[blame.path]));
      if (blame.kind == Blame::Kind::kGuilty) {
        add_for_port(blame.rank, plane, symptom.name,
                     fmt::format("{}: {}. {}", symptom.predicate, seen, symptom.remedy));
        continue;
      }
      const std::string text =
          blame.kind == Blame::Kind::kEveryone
              ? fmt::format(
                    "Plane {} {} between all hosts. The blame is ambiguous, and the "
                    "plane's switches are the likeliest cause. {}.",
                    plane, symptom.predicate, symptom.remedy)
              : fmt::format("Plane {} {} between {} and {}: {}. {}. {}.", plane, symptom.predicate,
                            host(path.from), host(path.to), seen, kAmbiguity, symptom.remedy);
      findings_.push_back({blame.rank, plane, symptom.name, text, true});
    }
  }

  // Writes can fail where probes pass, as when the hosts' partition keys differ.
  void judge_writes(Duration window) {
    std::vector<TestedPath> tested;
    for (const PairRate& pair : rates_.pairs) {
      tested.push_back(
          {pair.from, pair.to, !pair.failure.empty() || (pair.gbps == 0 && window >= kLongStall)});
    }
    for (const Blame& blame : assign_blame(tested, found_faulty())) {
      const PairRate& pair = rates_.pairs[blame.path];
      const bool ambiguous = blame.kind != Blame::Kind::kGuilty;
      const std::string text = fmt::format(
          "The writes from {} to {} stalled: {}. {}. Run mrc doctor --peer between them.",
          host(pair.from), host(pair.to),
          pair.failure.empty() ? "no data arrived in the measured time" : pair.failure,
          ambiguous ? kAmbiguity : fmt::format("The other pairs point to rank {}", blame.rank));
      findings_.push_back({blame.rank, std::nullopt, "stalled", text, ambiguous});
    }
  }

  // A host that is not reported here leaves another host that is, so the cluster is still rejected.
  void judge_rates() {
    const double limit =
        std::ranges::max_element(ranks_, {}, &RankEvidence::least_gbps)->least_gbps;
    const std::set<uint32_t> known = found_faulty();
    std::set<uint32_t> held_up = known;
    for (const PairRate& pair : rates_.pairs) {
      if (known.contains(pair.to)) held_up.insert(pair.from);
      if (known.contains(pair.from) && rates_.hosts[pair.to].receivers.empty())
        held_up.insert(pair.to);
    }
    for (uint32_t rank = 0; rank < ranks_.size(); ++rank) {
      const HostRate& rate = rates_.hosts[rank];
      if (rate.gbps() >= limit || held_up.contains(rank)) continue;
      std::string text =
          fmt::format("The rate of {} is {:.3f} Gb/s, which is under --limit_bw {:g}.", host(rank),
                      rate.gbps(), limit);
      // A host that receives well may write slowly only because its one receiver is slow.
      const bool ambiguous = rate.receivers.size() == 1 && rate.received >= limit;
      if (ambiguous && rates_.hosts[rate.receivers[0]].gbps() < limit) continue;
      text += ambiguous ? fmt::format(" It wrote to {}. {}.", host(rate.receivers[0]), kAmbiguity)
                        : " Check its cores and its NIC's PCIe link with mrc doctor.";
      findings_.push_back({rank, std::nullopt, "slow", text, ambiguous});
    }
  }

  std::span<const RankEvidence> ranks_;
  const Rates& rates_;
  uint32_t largest_path_mtu_ = 0;
  uint32_t good_us_ = 0;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> judge(std::span<const RankEvidence> ranks, const Rates& rates,
                           Duration window) {
  return Judge(ranks, rates).run(window);
}

}  // namespace mrc::perf::mesh
