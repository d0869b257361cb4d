#include "mrc/doctor/peer_checks.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>
#include <string>
#include <utility>

#include "base/error.hpp"
#include "mrc/doctor/path_probes.hpp"
#include "mrc/shared/terminal.hpp"

namespace mrc::cli {
namespace {

using control::Json;
using Verdict = host::Finding::Verdict;

// This many probes of each size are sent, or one for each EV if the plane has more EVs.
constexpr uint32_t kProbes = 200;
// Up to this many lost probes are a warning. More are a failure.
constexpr uint32_t kMostLost = 4;
constexpr Duration kEchoTimeout = 1500ms;

// Each step of the search for the path's MTU sends this many probes.
constexpr uint32_t kSearchProbes = 8;
constexpr Duration kSearchTimeout = 250ms;

Echoes echo_on_every_path(PathProbes& probes, uint32_t payload) {
  return probes.echo(payload, std::max<uint32_t>(kProbes, probes.paths().size()), kEchoTimeout);
}

std::vector<std::string> switches_on(const std::vector<ProbedPath>& paths) {
  std::set<std::string> names;
  for (const ProbedPath& path : paths) names.insert(path.via);
  return {names.begin(), names.end()};
}

std::string describe_paths(const std::vector<ProbedPath>& paths, size_t total) {
  std::vector<std::string> names;
  names.reserve(paths.size());
  for (const ProbedPath& path : paths)
    names.push_back(path.via.empty() ? path.ev : path.ev + " via " + path.via);
  std::ranges::sort(names);
  return fmt::format("{} of {} paths: {}", paths.size(), total, first_few(names));
}

class PeerChecks {
 public:
  PeerChecks(PortOwner& owner, const config::DeviceConfig& config, const wire::IpAddress& peer,
             uint32_t plane)
      : probes_(owner, peer, plane), config_(config), peer_(peer), plane_(plane) {}

  std::vector<host::Finding> run();

 private:
  bool check_reachable();
  Echoes set_dead_paths_aside(const Echoes& small);
  bool check_settings(const Json& peer);
  void check_full_frames(const Echoes& small);
  void report_mtu(uint32_t payload);
  void report_loss(const Echoes& small, const Echoes& full, uint32_t payload);
  void add(Verdict verdict, const std::string& text, std::string remedy = "",
           const char* subject = "peer");

  PathProbes probes_;
  const config::DeviceConfig& config_;
  const wire::IpAddress peer_;
  const uint32_t plane_;
  std::string next_hop_;
  std::vector<host::Finding> findings_;
};

std::vector<host::Finding> PeerChecks::run() {
  if (check_reachable()) {
    const Echoes small = set_dead_paths_aside(echo_on_every_path(probes_, 0));
    if (small.peer.is_null() || check_settings(small.peer)) check_full_frames(small);
  }
  return std::move(findings_);
}

void PeerChecks::add(Verdict verdict, const std::string& text, std::string remedy,
                     const char* subject) {
  findings_.push_back({verdict, subject,
                       fmt::format("plane {}: {} {}", plane_, peer_.to_string(), text),
                       std::move(remedy)});
}

bool PeerChecks::check_reachable() {
  const Json plane_check = probes_.try_plane(0);
  next_hop_ = plane_check.at("next_hop");
  const std::string start_peer =
      "run mrc_write_bw there meanwhile, as only a running device answers";
  if (next_hop_.empty()) {
    add(Verdict::kFailure, "is not found on the link",
        start_peer +
            "; check that both ends have this plane, on one vlan; if the peer is behind a "
            "router, give the port a next_hop",
        "neighbour");
  } else if (plane_check.at("answered") != true) {
    add(Verdict::kFailure, "does not answer by way of " + next_hop_,
        start_peer + "; check the routes both ways, and that routing and udp_port agree");
  }
  return findings_.empty();
}

// Reports the dead paths, and leaves them out of the later checks, so that their losses are not
// reported twice. Returns the echoes of small frames on the paths that remain.
Echoes PeerChecks::set_dead_paths_aside(const Echoes& small) {
  if (small.lost == small.sent) return small;
  const auto dead = probes_.confirm_silent(small.silent, 0, kEchoTimeout);
  if (dead.empty()) return small;
  PathProbes living = probes_.without(dead);
  Echoes rest = echo_on_every_path(living, 0);
  // On a plane that loses most frames, some paths stay silent by chance.
  const double loss = static_cast<double>(rest.lost) / rest.sent;
  if (std::pow(loss, PathProbes::kProbesToConfirm) * probes_.paths().size() > 0.01) return small;
  add(Verdict::kFailure, "does not answer on " + describe_paths(dead, probes_.paths().size()),
      dead[0].via.empty()
          ? "check the links between the plane's switches, and each of their routes to both hosts"
          : fmt::format("check {}, and the links there; mrc map names the one at fault, and mrc "
                        "ctl deny keeps traffic off it",
                        first_few(switches_on(dead))));
  probes_ = std::move(living);
  return rest;
}

// Checks the settings that must agree at both ends. If they differ, probes still pass, but a QP's
// packets do not.
bool PeerChecks::check_settings(const Json& peer) {
  const size_t before = findings_.size();
  if (const uint16_t p_key = peer.at("p_key");
      !wire::p_keys_match(config_.transport.p_key, p_key)) {
    add(Verdict::kFailure,
        fmt::format("has the p_key {:#06x}, which does not match our {:#06x}", p_key,
                    config_.transport.p_key),
        "give both configs one p_key, with its top bit set");
  }
  if (const uint32_t planes = peer.at("planes"); planes != config_.planes()) {
    add(Verdict::kFailure,
        fmt::format("has {} planes, and this host has {}", planes, config_.planes()),
        "list the same planes in both configs, in the same order");
  }
  if (peer.at("lacks_next_hop") == true) {
    add(Verdict::kFailure, "has no next hop for data to this host",
        "give its port the next_hop of a gateway that answers; mrc doctor there checks that");
  }
  return findings_.size() == before;
}

void PeerChecks::check_full_frames(const Echoes& small) {
  const uint32_t ours = config_.largest_path_mtu();
  const uint32_t theirs = small.peer.is_null() ? ours : small.peer.at("path_mtu").get<uint32_t>();
  const uint32_t payload = std::min(ours, theirs);
  const Echoes full = echo_on_every_path(probes_, payload);
  if (full.lost == full.sent && small.lost < small.sent / 2) return report_mtu(payload);
  if (full.lost > 0 || small.lost > 0) report_loss(small, full, payload);

  if (full.peer.is_null() && full.lost < full.sent) {
    add(Verdict::kWarning,
        fmt::format("receives full frames, but it is not shown that they come back{}",
                    probes_.paths().empty() ? ", or that every path works" : ""),
        "upgrade mrc at both ends, or also run mrc doctor --peer there");
  }
  if (theirs < ours) {
    add(Verdict::kWarning, fmt::format("has a path MTU of {}, and this host has {}", theirs, ours),
        fmt::format("raise its ports' MTU, or set mtu = {} here; until then verbs programs must be "
                    "told to use {}, as with ib_write_bw -m {}",
                    theirs + config_.header_bytes(), theirs, theirs));
  }
  if (!full.peer.is_null() && full.peer.at("plane") != plane_) {
    add(Verdict::kWarning,
        fmt::format("receives it on its plane {}", full.peer.at("plane").get<uint32_t>()),
        "check the cables and routes, and that both configs list the ports in the same order");
  }
  if (findings_.empty())
    add(Verdict::kOk,
        fmt::format("answers small and full frames by way of {}, and they pass both ways",
                    next_hop_));
}

// Reports that no frame with `payload` bytes came back, and finds by bisection the largest frame
// that does.
void PeerChecks::report_mtu(uint32_t payload) {
  const uint32_t headers = config_.header_bytes();
  uint32_t passes = 0;
  for (uint32_t fails = payload; fails - passes > 4;) {
    const uint32_t middle = (passes + fails) / 8 * 4;
    (probes_.echo(middle, kSearchProbes, kSearchTimeout).lost < kSearchProbes ? passes : fails) =
        middle;
  }
  // A plain probe gets a small response, and so tells the two directions apart.
  const bool arrives = probes_.try_plane(payload).at("answered") == true;
  add(Verdict::kFailure,
      fmt::format("answers small frames, but not IP packets of {} bytes: the MTU {} is about {}",
                  payload + headers, arrives ? "on the way back" : "of the path", passes + headers),
      fmt::format("raise the MTU of the switches and both NICs to {} or more, or set mtu = {} on "
                  "the port at both ends",
                  payload + headers,
                  std::bit_floor(std::max(passes, wire::kMinPathMtu)) + headers));
}

void PeerChecks::report_loss(const Echoes& small, const Echoes& full, uint32_t payload) {
  const uint32_t size = payload + config_.header_bytes();
  const bool is_by_size = small.lost == 0 && full.lost > kMostLost;
  const auto narrow = is_by_size ? probes_.confirm_silent(full.silent, payload, kEchoTimeout)
                                 : std::vector<ProbedPath>();
  add(std::max(small.lost, full.lost) > kMostLost ? Verdict::kFailure : Verdict::kWarning,
      fmt::format("does not answer {} of {} small frames, and {} of {} IP packets of {} bytes{}",
                  small.lost, small.sent, full.lost, full.sent, size,
                  narrow.empty() ? ""
                                 : "; none of that size passes on " +
                                       describe_paths(narrow, probes_.paths().size())),
      fmt::format(
          "{}look for errors and drops in the counters of the plane's NICs and switches; "
          "in a planned fabric, mrc map names the link",
          is_by_size ? fmt::format("check that every path has an MTU of {} or more; ", size) : ""));
}

}  // namespace

std::vector<host::Finding> check_peer(PortOwner& owner, const config::DeviceConfig& config,
                                      const wire::IpAddress& peer, uint32_t plane) {
  return PeerChecks(owner, config, peer, plane).run();
}

}  // namespace mrc::cli
