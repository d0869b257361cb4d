#include "perf/mesh/plan.hpp"

#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <numeric>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/random.hpp"
#include "base/units.hpp"

namespace mrc::perf::mesh {
namespace {

constexpr uint32_t kMostRanks = 512;
constexpr std::array<std::string_view, 4> kPatterns{"permutation", "incast", "ring", "all-to-all"};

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

// Adds a flag that takes a number. CLI11's own checks would show as types and ranges in the help.
template <typename T>
CLI::Option* add_number(CLI::App& app, const std::string& names, T& value,
                        std::type_identity_t<T> least, std::type_identity_t<T> most,
                        const char* help) {
  const auto store = [=, &value](const std::string& text) {
    const char* end = text.data() + text.size();
    const auto [rest, error] = std::from_chars(text.data(), end, value);
    if (error == std::errc() && rest == end && value >= least && value <= most) return;
    throw Error(EINVAL, "{}: '{}' is not a {}number from {} to {}", names.substr(names.rfind("--")),
                text, std::is_integral_v<T> ? "whole " : "", least, most);
  };
  return app.add_option_function<std::string>(names, store, help)->type_name("N");
}

void add_traffic_flags(CLI::App& app, MeshOptions& options, std::string& size, double& seconds) {
  Options& endpoint = options.endpoint;
  app.option_defaults()->group("Traffic");
  app.add_option("--pattern", options.pattern,
                 "Who writes to whom: permutation (default), ring, all-to-all, or incast to rank 0")
      ->type_name("NAME");
  add_number(app, "--seed", options.seed, 0, UINT64_MAX,
             "The random seed that chooses the permutation (default: 1)");
  app.add_option("-s,--size", size, "Message size; takes K, M and G (default: 64K)")
      ->type_name("BYTES");
  add_number(app, "-D,--duration", seconds, 0.01, 1e6,
             "How long to write; the middle half is measured (default: 5)")
      ->type_name("SECONDS");
  add_number(app, "-q,--qp", endpoint.qps, 1, 64, "QPs per pair of ranks (default: 1)");
  add_number(app, "-t,--tx-depth", endpoint.tx_depth, 1, 15000,
             "Writes in flight per QP (default: 32)");
}

void add_device_flags(CLI::App& app, Options& endpoint) {
  app.option_defaults()->group("Device");
  add_number(app, "-m,--mtu", endpoint.mtu, 256, 4096,
             "Path MTU (default: the largest that every rank's ports allow)")
      ->type_name("BYTES");
  app.add_option("--config", endpoint.config,
                 "The device's config file; {rank} in the name stands for the rank")
      ->type_name("FILE");
  app.add_option("--cores", endpoint.cores,
                 "Run a packet engine on each of these cores, as in 2,4-6")
      ->type_name("LIST");
  app.add_option("--fault", endpoint.faults,
                 "Inject a fault on this rank's ports, as in loss=1%; repeatable")
      ->allow_extra_args(false)
      ->type_name("SPEC");
}

void add_verdict_flags(CLI::App& app, MeshOptions& options) {
  app.option_defaults()->group("Verdict");
  app.add_flag("--check", options.check, "Exit with status 1 if there is any finding");
  add_number(app, "-w,--limit_bw", options.least_gbps, 0, 1e6,
             "Also reject a host whose rate is under this many Gb/s; implies --check")
      ->type_name("RATE");
  app.add_option("--out_json_file", options.endpoint.json_file,
                 "Rank 0 also writes the results to this file, as JSON")
      ->type_name("FILE");
}

void check_choices(const MeshOptions& options) {
  const Options& endpoint = options.endpoint;
  if (std::ranges::find(kPatterns, options.pattern) == kPatterns.end()) {
    throw Error(EINVAL, "--pattern: '{}' is not one of {}", options.pattern,
                fmt::join(kPatterns, ", "));
  }
  if (endpoint.mtu != 0 && !std::has_single_bit(endpoint.mtu))
    throw Error(EINVAL, "--mtu: {} is not one of 256, 512, 1024, 2048 and 4096", endpoint.mtu);
}

void settle_mesh(MeshOptions& options, const std::string& size_text, double seconds) {
  Options& endpoint = options.endpoint;
  options.check = options.check || options.least_gbps > 0;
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
      "Measures RDMA writes among several hosts at once, and names the hosts and planes that are\n"
      "dead, slow or lossy. Start one process on each host, as in\n"
      "mpirun -H a,b,c,d mrc_mesh_bw --check a",
      "mrc_mesh_bw");
  app.set_version_flag("-V,--version", MRC_VERSION);
  app.add_option("host", endpoint.host, "The host of rank 0 (default: MASTER_ADDR)")->type_name("");
  add_verdict_flags(app, options);
  add_traffic_flags(app, options, size, seconds);
  add_device_flags(app, endpoint);
  app.option_defaults()->group("Meeting");
  const CLI::Option* rank = add_number(app, "--rank", options.rank, 0, kMostRanks - 1,
                                       "This process's rank, from 0, if no launcher gives it");
  const CLI::Option* ranks = add_number(app, "--ranks", options.ranks, 2, kMostRanks,
                                        "The number of ranks; give it along with --rank");
  add_number(app, "-p,--port", endpoint.port, 1, 65535,
             "TCP port where the ranks meet (default: 18515)");
  app.add_option("--bind_source_ip", endpoint.bind_address, "Local address for that TCP socket")
      ->type_name("ADDRESS");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    app.exit(done);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw Error(EINVAL, "{}; see --help", error.what());
  }
  check_choices(options);
  if (rank->count() != ranks->count())
    throw Error(EINVAL, "give both --rank and --ranks, or neither under mpirun or srun");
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

}  // namespace mrc::perf::mesh
