#include "perf/mesh/rates.hpp"

#include <algorithm>
#include <numeric>

namespace mrc::perf::mesh {
namespace {

PairRate rate_of_pair(size_t index, RankPair pair, std::span<const RankEvidence> ranks) {
  const std::string key = std::to_string(index);
  const RankEvidence& sender = ranks[pair.from];
  const RankEvidence& receiver = ranks[pair.to];
  PairRate rate{.from = pair.from, .to = pair.to, .checked = true};
  if (const auto found = receiver.deliveries.find(key); found != receiver.deliveries.end()) {
    rate.gbps = found->second.gbps;
    rate.checked = found->second.checked;
    if (!found->second.any) rate.failure = "no data arrived";
  } else if (sender.rates.contains(key)) {
    // A receiver of the first release measures nothing.
    rate.gbps = sender.rates.at(key);
  } else {
    throw Error(EPROTO, "rank {} reports no rate to rank {}; run one version everywhere", pair.from,
                pair.to);
  }
  if (sender.failures.contains(key)) rate.failure = sender.failures.at(key);
  return rate;
}

}  // namespace

Rates rates_of(std::span<const RankPair> pairs, std::span<const RankEvidence> ranks) {
  Rates rates{.hosts = std::vector<HostRate>(ranks.size())};
  for (size_t index = 0; index < pairs.size(); ++index) {
    const PairRate& pair = rates.pairs.emplace_back(rate_of_pair(index, pairs[index], ranks));
    rates.hosts[pair.from].sent += pair.gbps;
    rates.hosts[pair.from].receivers.push_back(pair.to);
    rates.hosts[pair.to].received += pair.gbps;
  }
  size_t planes = 0;
  for (const RankEvidence& rank : ranks) planes = std::max(planes, rank.plane_bytes.size());
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    const std::vector<uint64_t>& bytes = ranks[rank].plane_bytes;
    const double total = std::accumulate(bytes.begin(), bytes.end(), 0.0);
    HostRate& host = rates.hosts[rank];
    host.planes.resize(planes);
    for (size_t plane = 0; plane < bytes.size() && total > 0; ++plane)
      host.planes[plane] = host.gbps() * static_cast<double>(bytes[plane]) / total;
  }
  return rates;
}

double fairness(const std::vector<double>& rates) {
  const double sum = std::accumulate(rates.begin(), rates.end(), 0.0);
  const double squares = std::inner_product(rates.begin(), rates.end(), rates.begin(), 0.0);
  return squares > 0 ? sum * sum / (static_cast<double>(rates.size()) * squares) : 0;
}

}  // namespace mrc::perf::mesh
