#include "perf/mesh/rank.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "perf/common/buffer.hpp"
#include "perf/common/endpoint.hpp"
#include "perf/common/pattern.hpp"
#include "perf/mesh/group.hpp"
#include "perf/mesh/traffic.hpp"

namespace mrc::perf {
namespace {

// One rank's part in the test. Each pair of ranks has its own QPs and its own area in the
// receiver's buffer, so that the data can be checked at the end.
class MeshRank {
 public:
  MeshRank(const MeshOptions& options, const std::vector<RankPair>& pairs, Group& group)
      : options_(options),
        size_(options.endpoint.sizes[0]),
        group_(group),
        flows_(flows_among(pairs)),
        endpoint_options_(with_qps(flows_.size() * options.endpoint.qps)),
        endpoint_(endpoint_options_) {
    size_t incoming = 0;
    for (MeshFlow& flow : flows_) flow.offset = flow.sends ? 0 : incoming++ * size_;
    Buffer::check_room((incoming + 1) * size_);
    source_.emplace(endpoint_.pd(), size_, false);
    target_.emplace(endpoint_.pd(), incoming * size_, false);
    Pattern(options.rank, 0).fill({source_->data(), size_});
    endpoint_.await_planes([&] { group_.attend(); });
    connect();
  }

  // Runs the test. Returns this rank's counters, and the Gb/s of each pair in which it is the
  // sender, keyed by the pair's index.
  Json run() {
    group_.gather("ready", nullptr);
    const Counters before = endpoint_.counters();
    write_flows(options_, endpoint_, *source_, flows_, group_);
    group_.gather("written", nullptr);

    const Options& options = options_.endpoint;
    Json rates = Json::object();
    for (const MeshFlow& flow : flows_) {
      if (flow.sends) {
        rates[flow.name] = static_cast<double>(flow.measured) * size_ * 8e-9 /
                           to_seconds(options.duration - 2 * options.margin);
      } else {
        Pattern(flow.peer, 0).verify({target_->data() + flow.offset, size_});
      }
    }
    return {{"rates", rates},
            {"counters", endpoint_.counters() - before},
            {"address", endpoint_.identity().address.to_string()},
            {"mtu", mtu_}};
  }

 private:
  std::vector<MeshFlow> flows_among(const std::vector<RankPair>& pairs) const {
    std::vector<MeshFlow> flows;
    for (size_t index = 0; index < pairs.size(); ++index) {
      const auto [from, to] = pairs[index];
      const bool sends = from == options_.rank;
      if (sends || to == options_.rank)
        flows.push_back({std::to_string(index), sends ? to : from, sends});
    }
    return flows;
  }

  Options with_qps(size_t count) const {
    Options options = options_.endpoint;
    options.qps = static_cast<uint32_t>(count);
    return options;
  }

  void connect() {
    const Endpoint::Remote& own = endpoint_.identity();
    const uint32_t per_flow = options_.endpoint.qps;
    // A card holds what the other ranks need in order to connect and write to this rank.
    Json card{{"gid", own.address.bytes},
              {"psn", own.first_psn},
              {"key", target_->rkey()},
              {"mtu", endpoint_.largest_mtu()},
              {"link", endpoint_.info().link}};
    for (size_t i = 0; i < flows_.size(); ++i) {
      card["flows"][flows_[i].name] = {
          reinterpret_cast<uintptr_t>(target_->data() + flows_[i].offset),
          std::vector(&own.qpns[i * per_flow], &own.qpns[i * per_flow] + per_flow)};
    }
    const Json cards = group_.gather("queues", card);
    for (const Json& each : cards) mtu_ = std::min(mtu_, each.at("mtu").get<uint32_t>());

    for (size_t i = 0; i < flows_.size(); ++i) {
      MeshFlow& flow = flows_[i];
      const Json& theirs = cards.at(flow.peer);
      if (theirs.at("gid") == card.at("gid") || theirs.at("link") != card.at("link")) {
        throw Error(EINVAL,
                    "ranks {} and {} cannot reach each other; give each host a config with its own "
                    "address (see mrc init)",
                    options_.rank, flow.peer);
      }
      const Json& place = theirs.at("flows").at(flow.name);
      flow.remote_address = place.at(0);
      flow.remote_key = theirs.at("key");
      endpoint_.connect({{theirs.at("gid")}, place.at(1), theirs.at("psn")}, mtu_, i * per_flow);
    }
  }

  const MeshOptions& options_;
  uint32_t size_;
  Group& group_;
  std::vector<MeshFlow> flows_;
  Options endpoint_options_;
  Endpoint endpoint_;
  std::optional<Buffer> source_;
  std::optional<Buffer> target_;
  uint32_t mtu_ = UINT32_MAX;
};

void report_mesh(const MeshOptions& options, const std::vector<RankPair>& pairs,
                 const Json& ranks) {
  fmt::print("{} among {} ranks: writes of {} bytes on {} QP per pair, path MTU {}\n\n",
             options.pattern, options.ranks, options.endpoint.sizes[0], options.endpoint.qps,
             ranks.at(0).at("mtu").dump());
  fmt::print(" from    to      Gb/s\n");
  nlohmann::ordered_json document{{"pattern", options.pattern}, {"ranks", options.ranks}};
  std::vector<double> rates;
  for (const auto& [from, to] : pairs) {
    rates.push_back(ranks.at(from).at("rates").at(std::to_string(rates.size())));
    fmt::print("{:5} {:5} {:9.3f}  {} > {}\n", from, to, rates.back(),
               ranks[from].at("address").get<std::string>(),
               ranks[to].at("address").get<std::string>());
    document["pairs"].push_back({{"from", from}, {"to", to}, {"gbps", rates.back()}});
  }
  Counters totals;
  for (const Json& rank : ranks) {
    for (const auto& [name, value] : rank.at("counters").get<Counters>()) totals[name] += value;
  }
  const auto slowest =
      static_cast<size_t>(std::min_element(rates.begin(), rates.end()) - rates.begin());
  const double sum = std::accumulate(rates.begin(), rates.end(), 0.0);
  fmt::print("\nTotal        : {:.3f} Gb/s\n", sum);
  fmt::print("Slowest pair : {} > {}, {:.3f} Gb/s\n", pairs[slowest].from, pairs[slowest].to,
             rates[slowest]);
  fmt::print("Fairness     : {:.3f} (Jain's index)\n", fairness(rates));
  fmt::print("Resent       : {} of {} packets\n", totals["packets_resent"], totals["packets_sent"]);
  fmt::print("NIC counters : {}\nData         : as sent, in every pair's buffer\n",
             describe_nic_counters(totals));

  if (!options.endpoint.json_file) return;
  document["total_gbps"] = sum;
  document["slowest"] = document["pairs"][slowest];
  document["fairness"] = fairness(rates);
  document["mrc"] = counters_as_json(totals);
  if (!(std::ofstream(*options.endpoint.json_file) << document.dump(2) << std::endl)) {
    throw Error(EIO, "cannot write {}: {}", *options.endpoint.json_file, errno_text());
  }
}

}  // namespace

void run_mesh(const MeshOptions& options) {
  if (options.rank == 0) check_json_file(options.endpoint);
  const std::vector<RankPair> pairs = pairs_of(options);
  Group group(options);
  try {
    group.meet();
    MeshRank rank(options, pairs, group);
    const Json results = group.gather("results", rank.run());
    if (options.rank == 0) report_mesh(options, pairs, results);
  } catch (const Error& error) {
    group.tell_failure(error);
    throw;
  }
}

}  // namespace mrc::perf
