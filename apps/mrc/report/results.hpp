// The results of one run of a perf tool, as read from its JSON file. Rates are in Gb/s, times in
// microseconds, and no number is negative. The strings are the file's own, and are not escaped.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace mrc::cli::report {

struct SizeResult {
  double bytes;
  // This is the average bandwidth, or the median latency. It is the mean latency if the file has no
  // median.
  double value;
  std::optional<double> percentile_99;
};

struct SeriesInterval {
  double end_seconds;
  double gbps;
  double resends;
  std::vector<double> plane_shares;
};

struct MeshPair {
  uint32_t from;
  uint32_t to;
  double gbps;
};

struct MeshPlane {
  // The state is "ok", or a symptom such as "dead".
  std::string state;
  double gbps;
};

struct MeshHost {
  uint32_t rank;
  std::string name;
  double gbps;
  std::vector<MeshPlane> planes;
};

struct Results {
  enum class Kind : uint8_t { kBandwidth, kLatency, kMesh };

  // This is the file's path, as the user gave it.
  std::string name;
  Kind kind;
  // This is a phrase such as "RDMA_Write_BW_Test, 4 QPs, MTU 4096".
  std::string description;
  // This is the percentage of the data packets that were resends. perftest does not know it.
  std::optional<double> resent_percent;

  // These two are the results of two ends. `sizes` is sorted, and not empty unless the run is a
  // mesh.
  std::vector<SizeResult> sizes;
  std::vector<SeriesInterval> series;

  // These are the results of a mesh. A file of the first release has neither hosts nor findings.
  std::vector<MeshPair> pairs;
  std::vector<MeshHost> hosts;
  std::optional<std::vector<std::string>> findings;
};

// Throws an Error with EINVAL, which names the file, if the file is not that of a perf tool.
Results read_results(const std::string& path);

}  // namespace mrc::cli::report
