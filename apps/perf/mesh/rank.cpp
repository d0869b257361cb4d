#include "perf/mesh/rank.hpp"

#include <nlohmann/json.hpp>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/printable.hpp"
#include "perf/common/buffer.hpp"
#include "perf/common/endpoint.hpp"
#include "perf/common/pattern.hpp"
#include "perf/mesh/group.hpp"
#include "perf/mesh/probing.hpp"
#include "perf/mesh/report.hpp"
#include "perf/mesh/traffic.hpp"

namespace mrc::perf::mesh {
namespace {

// A rank of the first release lacks this key in its card, where other ranks give their number of
// planes. Such a rank knows only the steps "queues", "ready", "written" and "results".
constexpr const char* kPlanesKey = "planes";

std::string own_host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

// One rank's part in the test. Each pair of ranks has its own QPs and its own area in the
// receiver's buffer, so that the data can be checked at the end.
class MeshRank {
 public:
  MeshRank(const MeshOptions& options, const std::vector<RankPair>& pairs, Group& group)
      : options_(options),
        size_(options.endpoint.sizes[0]),
        group_(group),
        flows_(flows_among(pairs)),
        probed_(probed_ranks(options.rank, options.ranks)),
        endpoint_options_(with_qps(flows_.size() * options.endpoint.qps)),
        endpoint_(endpoint_options_) {
    size_t incoming = 0;
    for (MeshFlow& flow : flows_) flow.offset = flow.sends ? 0 : incoming++ * size_;
    Buffer::check_room((incoming + 1) * size_);
    source_.emplace(endpoint_.pd(), size_, false);
    target_.emplace(endpoint_.pd(), incoming * size_, false);
    Pattern(options.rank, 0).fill({source_->data(), size_});
    await_links();
    connect();
  }

  bool all_ranks_judge() const { return all_ranks_judge_; }

  RankEvidence run() {
    group_.gather("ready", nullptr);
    const std::vector<mrc_ext_plane_info> planes_before = endpoint_.planes();
    const Counters before = endpoint_.counters();
    const Counters measured = write_flows(options_, endpoint_, *source_, flows_, group_);
    RankEvidence evidence{.address = endpoint_.identity().address.to_string(),
                          .mtu = mtu_,
                          .name = own_host_name(),
                          .least_gbps = options_.least_gbps};
    settle_flows(evidence);
    evidence.counters = endpoint_.counters() - before;

    // No rank writes any more, so the probes meet empty queues.
    const auto send = [&](std::span<mrc_ext_probe> burst, Duration timeout) {
      group_.attend();
      endpoint_.probe(burst, timeout);
    };
    evidence.paths = probe_paths(targets_, endpoint_.info().header_bytes, send,
                                 [&](const auto& work) { take_turn(work); });
    const Counters since = endpoint_.counters() - before;
    for (const mrc_ext_plane_info& port : endpoint_.planes()) {
      const size_t plane = evidence.ports.size();
      const std::string prefix = fmt::format("plane{}.", plane);
      evidence.ports.push_back({.device = port.device,
                                .link_up = port.link_up != 0,
                                .link_was_down = planes_before[plane].link_up == 0 ||
                                                 since.at(prefix + "links_lost") > 0,
                                .mtu = port.mtu,
                                .path_mtu = path_mtu_of(port),
                                .speed_mbps = port.speed_mbps});
      evidence.plane_bytes.push_back(
          measured.at(prefix + (evidence.rates.empty() ? "bytes_received" : "bytes_sent")));
    }
    return evidence;
  }

 private:
  // A host with no link at all stays in the run, so that the report can name it.
  void await_links() {
    try {
      endpoint_.await_planes([&] { group_.attend(); });
    } catch (const Error& error) {
      if (error.code() != ENETDOWN) throw;
    }
  }

  // Neighbouring ranks take turns, so that their bursts seldom meet at a port or on a shared core.
  void take_turn(const std::function<void()>& work) {
    constexpr uint32_t kTurns = 4;
    if (!all_ranks_judge_) return work();
    for (uint32_t turn = 0; turn < kTurns; ++turn) {
      group_.barrier("turn");
      if (turn == options_.rank % kTurns) work();
    }
  }

  uint32_t path_mtu_of(const mrc_ext_plane_info& port) const {
    const uint32_t asked_for = options_.endpoint.mtu != 0 ? options_.endpoint.mtu : 4096;
    return std::min(std::bit_floor(port.mtu - endpoint_.info().header_bytes), asked_for);
  }

  // Waits until every rank has written, checks the buffers, and records the flows' results.
  void settle_flows(RankEvidence& evidence) {
    // A buffer can be checked only if its sender has completed a write.
    Json incomplete = Json::array();
    for (const MeshFlow& flow : flows_) {
      if (flow.sends && flow.completed == 0) incomplete.push_back(flow.peer);
    }
    const Json written = group_.gather("written", incomplete);
    for (size_t i = 0; i < flows_.size(); ++i) {
      const MeshFlow& flow = flows_[i];
      if (flow.sends) {
        evidence.rates[flow.name] = flow.gbps;
        if (flow.status != IBV_WC_SUCCESS)
          evidence.failures[flow.name] = ibv_wc_status_str(flow.status);
        continue;
      }
      const Json& theirs = written.at(flow.peer);
      Delivery& delivery = evidence.deliveries[flow.name];
      delivery.gbps = flow.gbps;
      for (size_t qp = 0; qp < options_.endpoint.qps; ++qp)
        delivery.any = delivery.any || endpoint_.bytes_received(i * options_.endpoint.qps + qp) > 0;
      delivery.checked = std::find(theirs.begin(), theirs.end(), options_.rank) == theirs.end();
      if (delivery.checked) Pattern(flow.peer, 0).verify({target_->data() + flow.offset, size_});
    }
  }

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
    options.idle_qps = static_cast<uint32_t>(probed_.size());
    return options;
  }

  void connect() {
    const Endpoint::Remote& own = endpoint_.identity();
    const uint32_t per_flow = options_.endpoint.qps;
    // A card holds what the other ranks need in order to connect and write to this rank.
    Json card{{"gid", own.address.bytes},      {"psn", own.first_psn},
              {"key", target_->rkey()},        {"mtu", endpoint_.largest_mtu()},
              {"link", endpoint_.info().link}, {kPlanesKey, endpoint_.info().planes}};
    const std::string shared_ports = endpoint_.info().shared_ports;
    card["shared_ports"] = shared_ports;
    const auto is_on_this_host = [&](const Json& theirs) {
      return !shared_ports.empty() && theirs.value("shared_ports", "") == shared_ports;
    };
    for (size_t i = 0; i < flows_.size(); ++i) {
      card["flows"][flows_[i].name] = {
          reinterpret_cast<uintptr_t>(target_->data() + flows_[i].offset),
          std::vector(&own.qpns[i * per_flow], &own.qpns[i * per_flow] + per_flow)};
    }
    const Json cards = group_.gather("queues", card);
    for (const Json& each : cards) {
      mtu_ = std::min(mtu_, each.at("mtu").get<uint32_t>());
      all_ranks_judge_ = all_ranks_judge_ && each.contains(kPlanesKey);
    }
    const auto connect_to_rank = [&](uint32_t peer, std::vector<uint32_t> qpns, size_t first) {
      const Json& theirs = cards.at(peer);
      if ((theirs.at("gid") == card.at("gid") && !is_on_this_host(theirs)) ||
          theirs.at("link") != card.at("link")) {
        throw Error(EINVAL,
                    "ranks {} and {} cannot reach each other; give each host a config with its own "
                    "address (see mrc init)",
                    options_.rank, peer);
      }
      const Endpoint::Remote remote{{theirs.at("gid")}, std::move(qpns), theirs.at("psn")};
      endpoint_.connect(remote, mtu_, first);
      return remote.address;
    };

    for (size_t i = 0; i < flows_.size(); ++i) {
      MeshFlow& flow = flows_[i];
      const Json& theirs = cards.at(flow.peer);
      const Json& place = theirs.at("flows").at(flow.name);
      flow.remote_address = place.at(0);
      flow.remote_key = theirs.at("key");
      flow.needs_whole_write = !theirs.contains(kPlanesKey);
      connect_to_rank(flow.peer, place.at(1), i * per_flow);
    }
    // An idle QP makes the device keep its next hops to a probed rank. The QP never sends, so any
    // QP number will do for its peer.
    for (const uint32_t peer : probed_) {
      const Json& theirs = cards.at(peer);
      // A probe within the host crosses no plane, and its answer would clear a faulty port.
      if (is_on_this_host(theirs)) continue;
      const auto address =
          connect_to_rank(peer, {own.qpns[0]}, flows_.size() * per_flow + targets_.size());
      const uint32_t planes = endpoint_.info().planes;
      targets_.push_back({peer, std::bit_cast<ibv_gid>(address),
                          std::min(planes, theirs.value(kPlanesKey, planes)),
                          std::min(endpoint_.largest_mtu(), theirs.at("mtu").get<uint32_t>())});
    }
  }

  const MeshOptions& options_;
  uint32_t size_;
  Group& group_;
  std::vector<MeshFlow> flows_;
  std::vector<uint32_t> probed_;
  std::vector<ProbeTarget> targets_;
  Options endpoint_options_;
  Endpoint endpoint_;
  std::optional<Buffer> source_;
  std::optional<Buffer> target_;
  uint32_t mtu_ = UINT32_MAX;
  bool all_ranks_judge_ = true;
};

// Judges the cluster by every rank's results, and prints the report at rank 0. Returns what each
// rank needs for its exit status: whether the cluster is rejected, and the first failed pair.
Json conclude(const MeshOptions& options, const std::vector<RankPair>& pairs, const Json& results) {
  std::vector<RankEvidence> ranks;
  for (uint32_t rank = 0; rank < options.ranks; ++rank)
    ranks.push_back(evidence_from(results.at(rank), options.ranks));
  const Rates rates = rates_of(pairs, ranks);
  const std::vector<Finding> findings =
      judge(ranks, rates, options.endpoint.duration - 2 * options.endpoint.margin);
  if (options.rank == 0) report(options, ranks, rates, findings);

  Json outcome{{"rejected", !findings.empty()}};
  const auto failed =
      std::ranges::find_if(rates.pairs, [](const PairRate& pair) { return !pair.failure.empty(); });
  if (failed != rates.pairs.end()) {
    outcome["failure"] = fmt::format("the writes from rank {} to rank {} failed: {}", failed->from,
                                     failed->to, failed->failure);
  }
  return outcome;
}

Json take_part(const MeshOptions& options, Group& group) {
  const std::vector<RankPair> pairs = pairs_of(options);
  group.meet();
  // The rank lives until the outcome is known, because its device must answer the others' probes.
  MeshRank rank(options, pairs, group);
  const Json own = to_message(rank.run());
  if (!rank.all_ranks_judge()) return conclude(options, pairs, group.gather("results", own));
  const Json results = group.collect("results", own);
  return group.broadcast("outcome", options.rank == 0 ? conclude(options, pairs, results) : Json());
}

}  // namespace

void run_mesh(const MeshOptions& options) {
  if (options.rank == 0) check_json_file(options.endpoint);
  Group group(options);
  Json outcome;
  try {
    outcome = take_part(options, group);
  } catch (const Error& error) {
    group.tell_failure(error);
    throw;
  }
  if (options.check && outcome.at("rejected").get<bool>())
    throw Error(EIO, "the cluster is rejected; see the findings of rank 0");
  if (outcome.contains("failure")) {
    throw Error(EIO, "{}; see the findings of rank 0",
                printable(outcome.at("failure").get<std::string>()));
  }
}

}  // namespace mrc::perf::mesh
