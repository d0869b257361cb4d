#include "perf/mesh/plan.hpp"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>
#include <numeric>
#include <string_view>
#include <utility>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/random.hpp"
#include "base/units.hpp"

namespace mrc::perf {
namespace {

constexpr uint32_t kMostRanks = 512;

// The variables in which launchers put a process's rank and the number of ranks. MPI's come first,
// because mpirun may run within a Slurm job.
constexpr std::array<std::pair<const char*, const char*>, 4> kLaunchers{{
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_NTASKS"},
    {"RANK", "WORLD_SIZE"},
}};

void take_rank_from_launcher(MeshOptions& options) {
  for (const auto& [rank_name, size_name] : kLaunchers) {
    const auto rank = config::parse_count(environment(rank_name).value_or(""));
    const auto size = config::parse_count(environment(size_name).value_or(""));
    if (!rank || !size) continue;
    options.rank = static_cast<uint32_t>(std::min<uint64_t>(*rank, UINT32_MAX));
    options.ranks = static_cast<uint32_t>(std::min<uint64_t>(*size, UINT32_MAX));
    return;
  }
  throw Error(EINVAL,
              "no launcher has given a rank; start mrc_mesh_bw with mpirun or srun, or pass --rank "
              "and --ranks");
}

void fill_in_rank(std::string& path, uint32_t rank) {
  constexpr std::string_view kMark = "{rank}";
  if (const size_t at = path.find(kMark); at != std::string::npos)
    path.replace(at, kMark.size(), std::to_string(rank));
}

void settle_mesh(MeshOptions& options, const std::string& size_text, double seconds) {
  Options& endpoint = options.endpoint;
  if (options.ranks < 2 || options.ranks > kMostRanks || options.rank >= options.ranks) {
    throw Error(EINVAL, "this is rank {} of {}; a run takes 2 to {} ranks, counted from 0",
                options.rank, options.ranks, kMostRanks);
  }
  if (endpoint.host.empty()) endpoint.host = environment("MASTER_ADDR").value_or("");
  if (endpoint.host.empty()) throw Error(EINVAL, "name the host of rank 0, where the ranks meet");
  const auto size = config::parse_size(size_text);
  if (!size || *size == 0 || *size > 1U << 31)
    throw Error(EINVAL, "--size: '{}' is not a size from 1 to 2G", size_text);
  endpoint.sizes = {static_cast<uint32_t>(*size)};
  endpoint.duration = from_seconds(seconds);
  endpoint.margin = endpoint.duration / 4;
  check_cores(endpoint.cores);
  fill_in_rank(endpoint.config, options.rank);
}

}  // namespace

std::optional<MeshOptions> parse_mesh_options(int argc, const char* const* argv) {
  MeshOptions options;
  Options& endpoint = options.endpoint;
  endpoint.tx_depth = 32;
  std::string size = "64K";
  double seconds = 5;

  CLI::App app(
      "Measures RDMA writes among several hosts at once. Start one process on each, as in\n"
      "mpirun -H a,b,c,d mrc_mesh_bw a",
      "mrc_mesh_bw");
  app.option_defaults()->always_capture_default();
  app.set_version_flag("-V,--version", MRC_VERSION);
  app.add_option("host", endpoint.host, "The host of rank 0 (default: MASTER_ADDR)");
  app.add_option("--pattern", options.pattern,
                 "Which ranks write to which; in an incast all write to rank 0")
      ->check(CLI::IsMember({"permutation", "incast", "ring", "all-to-all"}));
  app.add_option("--seed", options.seed, "The random seed that chooses the permutation");
  CLI::Option* rank =
      app.add_option("--rank", options.rank, "This process's rank, from 0, if no launcher gives it")
          ->default_str("");
  rank->needs(
      app.add_option("--ranks", options.ranks, "The number of ranks, if no launcher gives it")
          ->default_str("")
          ->needs(rank));
  app.add_option("-p,--port", endpoint.port, "TCP port where the ranks meet")
      ->check(CLI::Range(1, 65535));
  app.add_option("--bind_source_ip", endpoint.bind_address, "Local address for that TCP socket");
  app.add_option("-s,--size", size, "Message size; takes K, M and G");
  app.add_option("-D,--duration", seconds,
                 "Length of the run in seconds; the middle half is measured")
      ->check(CLI::Range(0.01, 1e6));
  app.add_option("-q,--qp", endpoint.qps, "QPs per pair of ranks")->check(CLI::Range(1, 64));
  app.add_option("-t,--tx-depth", endpoint.tx_depth, "Writes in flight per QP")
      ->check(CLI::Range(1, 15000));
  app.add_option("-m,--mtu", endpoint.mtu,
                 "Path MTU (default: the largest that every rank's ports allow)")
      ->check(CLI::IsMember({256, 512, 1024, 2048, 4096}))
      ->default_str("");
  app.add_option("--config", endpoint.config,
                 "The device's config file; {rank} in the name stands for the rank");
  app.add_option("--cores", endpoint.cores,
                 "Run a packet engine on each of these cores, as in 2,4-6");
  app.add_option("--fault", endpoint.faults,
                 "Inject a fault on this rank's ports, as in loss=1%; repeatable")
      ->allow_extra_args(false)
      ->default_str("");
  app.add_option("--out_json_file", endpoint.json_file,
                 "Rank 0 also writes the results to this file, as JSON");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    app.exit(done);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw Error(EINVAL, "{}; see --help", error.what());
  }
  if (rank->count() == 0) take_rank_from_launcher(options);
  settle_mesh(options, size, seconds);
  return options;
}

std::vector<RankPair> pairs_of(const MeshOptions& options) {
  const uint32_t ranks = options.ranks;
  // Sattolo's shuffle gives one cycle through all the ranks, so no rank is paired with itself.
  std::vector<uint32_t> successors(ranks);
  std::iota(successors.begin(), successors.end(), 0);
  Random random(options.seed);
  for (uint32_t last = ranks - 1; last > 0; --last)
    std::swap(successors[last], successors[random.below(last)]);

  std::vector<RankPair> pairs;
  for (uint32_t from = 0; from < ranks; ++from) {
    for (uint32_t to = 0; to < ranks; ++to) {
      const bool chosen = options.pattern == "permutation" ? to == successors[from]
                          : options.pattern == "ring"      ? to == (from + 1) % ranks
                          : options.pattern == "incast"    ? to == 0
                                                           : true;
      if (chosen && from != to) pairs.push_back({from, to});
    }
  }
  return pairs;
}

double fairness(const std::vector<double>& rates) {
  const double sum = std::accumulate(rates.begin(), rates.end(), 0.0);
  const double squares = std::inner_product(rates.begin(), rates.end(), rates.begin(), 0.0);
  return squares > 0 ? sum * sum / (static_cast<double>(rates.size()) * squares) : 0;
}

}  // namespace mrc::perf
