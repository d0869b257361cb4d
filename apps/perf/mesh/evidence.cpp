#include "perf/mesh/evidence.hpp"

#include <nlohmann/json.hpp>

#include <tuple>

#include "common/printable.hpp"

namespace mrc::perf::mesh {
namespace {

constexpr uint32_t kMostPlanes = 8;

// A record travels as an array of these members, because rank 0 reads thousands of records. A new
// member must go at the end.
auto members(PortEvidence& port) {
  return std::tie(port.device, port.link_up, port.link_was_down, port.mtu, port.path_mtu,
                  port.speed_mbps);
}

auto members(PathEvidence& path) {
  return std::tie(path.peer, path.plane, path.packet_size, path.small_sent, path.small_answered,
                  path.large_answered, path.bursts, path.lossy_bursts, path.lost, path.compared,
                  path.late, path.usual_answers, path.usual_us, path.best_plane_us, path.least_us);
}

auto members(Delivery& delivery) { return std::tie(delivery.gbps, delivery.any, delivery.checked); }

template <typename Record>
Json packed(Record record) {
  return std::apply([](const auto&... member) { return Json::array({member...}); },
                    members(record));
}

template <typename Record>
Record unpacked(const Json& array) {
  Record record;
  size_t index = 0;
  std::apply([&](auto&... member) { (array.at(index++).get_to(member), ...); }, members(record));
  return record;
}

// A rank of the first release counts only over the whole run.
std::vector<uint64_t> plane_bytes_in(const Counters& counters, bool sends) {
  std::vector<uint64_t> bytes;
  for (uint32_t plane = 0; plane < kMostPlanes; ++plane) {
    const auto found =
        counters.find(fmt::format("plane{}.bytes_{}", plane, sends ? "sent" : "received"));
    if (found != counters.end()) bytes.push_back(found->second);
  }
  return bytes;
}

}  // namespace

Json to_message(const RankEvidence& evidence) {
  Json ports = Json::array();
  for (const PortEvidence& port : evidence.ports) ports.push_back(packed(port));
  Json paths = Json::array();
  for (const PathEvidence& path : evidence.paths) paths.push_back(packed(path));
  Json deliveries = Json::object();
  for (const auto& [pair, delivery] : evidence.deliveries) deliveries[pair] = packed(delivery);
  return {{"address", evidence.address},
          {"mtu", evidence.mtu},
          {"counters", evidence.counters},
          {"rates", evidence.rates},
          {"name", evidence.name},
          {"least_gbps", evidence.least_gbps},
          {"ports", ports},
          {"paths", paths},
          {"deliveries", deliveries},
          {"failures", evidence.failures},
          {"plane_bytes", evidence.plane_bytes}};
}

RankEvidence evidence_from(const Json& message, uint32_t ranks) {
  RankEvidence evidence;
  evidence.name = evidence.address = printable(message.at("address").get<std::string>());
  message.at("mtu").get_to(evidence.mtu);
  message.at("counters").get_to(evidence.counters);
  message.at("rates").get_to(evidence.rates);
  if (!message.contains("ports")) {
    evidence.plane_bytes = plane_bytes_in(evidence.counters, !evidence.rates.empty());
    return evidence;
  }

  evidence.name = printable(message.at("name").get<std::string>());
  message.at("least_gbps").get_to(evidence.least_gbps);
  message.at("plane_bytes").get_to(evidence.plane_bytes);
  for (const Json& each : message.at("ports")) {
    PortEvidence& port = evidence.ports.emplace_back(unpacked<PortEvidence>(each));
    port.device = printable(port.device);
  }
  bool fits =
      evidence.ports.size() <= kMostPlanes && evidence.plane_bytes.size() == evidence.ports.size();
  for (const Json& each : message.at("paths")) {
    const PathEvidence& path = evidence.paths.emplace_back(unpacked<PathEvidence>(each));
    fits = fits && path.peer < ranks && path.plane < evidence.ports.size();
  }
  if (!fits) {
    throw Error(EPROTO, "{} reports ranks or planes that do not exist; run one version everywhere",
                evidence.name);
  }
  for (const auto& each : message.at("deliveries").items())
    evidence.deliveries[each.key()] = unpacked<Delivery>(each.value());
  for (const auto& each : message.at("failures").items())
    evidence.failures[each.key()] = printable(each.value().get<std::string>());
  return evidence;
}

}  // namespace mrc::perf::mesh
