#include "perf/mesh/report.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <utility>

namespace mrc::perf::mesh {
namespace {

class MeshReport {
 public:
  MeshReport(const MeshOptions& options, std::span<const RankEvidence> ranks, const Rates& rates,
             std::span<const Finding> findings)
      : options_(options), ranks_(ranks), rates_(rates), findings_(findings) {
    for (const RankEvidence& rank : ranks) {
      for (const auto& [name, value] : rank.counters) totals_[name] += value;
    }
    for (const PairRate& pair : rates.pairs) pair_rates_.push_back(pair.gbps);
    sum_ = std::accumulate(pair_rates_.begin(), pair_rates_.end(), 0.0);
    slowest_ = static_cast<size_t>(std::ranges::min_element(pair_rates_) - pair_rates_.begin());
    for (const Finding& finding : findings) by_place_[{finding.rank, finding.plane}] = &finding;
  }

  void print_pairs() {
    fmt::print("{} among {} ranks: writes of {} bytes on {} QP per pair, path MTU {}\n\n",
               options_.pattern, options_.ranks, options_.endpoint.sizes[0], options_.endpoint.qps,
               ranks_[0].mtu);
    fmt::print(" from    to      Gb/s\n");
    for (const PairRate& pair : rates_.pairs) {
      fmt::print("{:5} {:5} {:9.3f}  {} > {}\n", pair.from, pair.to, pair.gbps,
                 ranks_[pair.from].address, ranks_[pair.to].address);
    }
    const PairRate& slowest = rates_.pairs[slowest_];
    fmt::print("\nTotal        : {:.3f} Gb/s\n", sum_);
    fmt::print("Slowest pair : {} > {}, {:.3f} Gb/s\n", slowest.from, slowest.to, slowest.gbps);
    fmt::print("Fairness     : {:.3f} (Jain's index)\n", fairness(pair_rates_));
    fmt::print("Resent       : {} of {} packets\n", totals_["packets_resent"],
               totals_["packets_sent"]);
    fmt::print("NIC counters : {}\n", describe_nic_counters(totals_));
    const auto checked = std::ranges::count_if(rates_.pairs, &PairRate::checked);
    if (checked == std::ssize(rates_.pairs)) {
      fmt::print("Data         : as sent, in every pair's buffer\n");
    } else {
      fmt::print(
          "Data         : as sent, in {} of {} pairs' buffers; the rest completed no write\n",
          checked, rates_.pairs.size());
    }
  }

  void print_hosts() const {
    size_t width = 4;
    for (const RankEvidence& rank : ranks_) width = std::max(width, rank.name.size());
    std::string heading = fmt::format(" rank  {:{}} {:>9} {:9}", "host", width, "Gb/s", "");
    for (size_t plane = 0; plane < rates_.hosts[0].planes.size(); ++plane)
      heading += fmt::format("{:>8} {:9}", fmt::format("plane {}", plane), "");
    print_row("\n" + heading);
    for (uint32_t rank = 0; rank < ranks_.size(); ++rank) {
      const HostRate& host = rates_.hosts[rank];
      std::string row = fmt::format("{:5}  {:{}} {:9.3f} {:9}", rank, ranks_[rank].name, width,
                                    host.gbps(), mark(rank, std::nullopt, ""));
      for (uint32_t plane = 0; plane < host.planes.size(); ++plane)
        row += fmt::format("{:8.3f} {:9}", host.planes[plane], mark(rank, plane, "ok"));
      print_row(row);
    }
  }

  void print_findings() const {
    fmt::print("\n");
    std::set<std::string_view> printed;
    for (const Finding& finding : findings_) {
      if (printed.insert(finding.text).second) fmt::print("Finding      : {}\n", finding.text);
    }
    const auto older =
        std::ranges::count_if(ranks_, [](const RankEvidence& rank) { return rank.ports.empty(); });
    if (older > 0) {
      fmt::print("Not examined : what {} of the ranks send, because their release has no probes\n",
                 older);
    }
    fmt::print("Verdict      : {}\n", findings_.empty() ? "accepted" : "rejected");
  }

  void write_json(const std::string& path) const {
    using Document = nlohmann::ordered_json;
    Document document{{"pattern", options_.pattern}, {"ranks", options_.ranks}};
    for (const PairRate& pair : rates_.pairs)
      document["pairs"].push_back({{"from", pair.from}, {"to", pair.to}, {"gbps", pair.gbps}});
    document["total_gbps"] = sum_;
    document["slowest"] = Document(document["pairs"][slowest_]);
    document["fairness"] = fairness(pair_rates_);
    document["mrc"] = counters_as_json(totals_);
    for (uint32_t rank = 0; rank < ranks_.size(); ++rank) {
      const HostRate& host = rates_.hosts[rank];
      Document planes = Document::array();
      for (uint32_t plane = 0; plane < host.planes.size(); ++plane) {
        const Finding* finding = finding_at(rank, plane);
        planes.push_back(
            {{"state", finding ? finding->symptom : "ok"}, {"gbps", host.planes[plane]}});
      }
      document["hosts"].push_back({{"rank", rank},
                                   {"name", ranks_[rank].name},
                                   {"address", ranks_[rank].address},
                                   {"gbps", host.gbps()},
                                   {"planes", planes}});
    }
    document["findings"] = Document::array();
    for (const Finding& finding : findings_) {
      document["findings"].push_back(
          {{"rank", finding.rank},
           {"plane", finding.plane ? Document(*finding.plane) : Document()},
           {"symptom", finding.symptom},
           {"text", finding.text}});
    }
    if (!(std::ofstream(path) << document.dump(2) << std::endl))
      throw Error(EIO, "cannot write {}: {}", path, errno_text());
  }

 private:
  const Finding* finding_at(uint32_t rank, std::optional<uint32_t> plane) const {
    const auto found = by_place_.find({rank, plane});
    return found != by_place_.end() ? found->second : nullptr;
  }

  std::string mark(uint32_t rank, std::optional<uint32_t> plane, const char* otherwise) const {
    const Finding* finding = finding_at(rank, plane);
    return finding == nullptr ? otherwise : finding->symptom + (finding->ambiguous ? "?" : "");
  }

  static void print_row(std::string_view row) {
    fmt::print("{}\n", row.substr(0, row.find_last_not_of(' ') + 1));
  }

  const MeshOptions& options_;
  std::span<const RankEvidence> ranks_;
  const Rates& rates_;
  std::span<const Finding> findings_;
  std::map<std::pair<uint32_t, std::optional<uint32_t>>, const Finding*> by_place_;
  Counters totals_;
  std::vector<double> pair_rates_;
  double sum_ = 0;
  size_t slowest_ = 0;
};

}  // namespace

void report(const MeshOptions& options, std::span<const RankEvidence> ranks, const Rates& rates,
            std::span<const Finding> findings) {
  MeshReport whole(options, ranks, rates, findings);
  whole.print_pairs();
  whole.print_hosts();
  whole.print_findings();
  if (options.endpoint.json_file) whole.write_json(*options.endpoint.json_file);
}

}  // namespace mrc::perf::mesh
