#include "perf/mesh/symptoms.hpp"

#include <fmt/format.h>

#include "perf/mesh/probing.hpp"

namespace mrc::perf::mesh {
namespace {

// A path needs this many bursts to be called free of loss, or slower than other hosts' paths.
constexpr uint32_t kBurstsToClear = 16;
// One overflow or one stall can spoil a burst, so a lossy path has to spoil this many.
constexpr uint32_t kLossyBursts = 4;
// A host that is slow on every plane has no better plane to compare with. Its fastest burst must
// then take this many times as long as a good path's, and kLongBurstUs more.
constexpr uint64_t kSlowFactor = 4;

std::optional<bool> is_silent(const PathEvidence& path, uint32_t /*good_us*/) {
  return path.small_answered + path.large_answered == 0;
}

std::string describe_silence(const PathEvidence& /*path*/) { return "no probe was answered"; }

// A path that loses most small probes too may have lost all the large ones by chance.
bool loses_most_small_probes(const PathEvidence& path) {
  return 3 * uint64_t{path.small_answered} < 2 * uint64_t{path.small_sent};
}

std::optional<bool> has_small_mtu(const PathEvidence& path, uint32_t /*good_us*/) {
  if (path.large_answered > 0) return false;
  if (path.small_answered == 0 || loses_most_small_probes(path)) return std::nullopt;
  return true;
}

std::string describe_mtu(const PathEvidence& path) {
  return fmt::format("small probes passed, and IP packets of {} bytes did not", path.packet_size);
}

bool is_mostly_late(const PathEvidence& path) { return path.late >= path.compared - 1; }

std::optional<bool> is_slow(const PathEvidence& path, uint32_t good_us) {
  if (path.compared < kBurstsToCompare) return std::nullopt;
  const uint64_t limit = kSlowFactor * good_us + kLongBurstUs;
  if (is_mostly_late(path) || (path.bursts >= kBurstsToClear && path.least_us > limit)) return true;
  if (path.late <= path.compared / 6 && path.least_us <= limit / 2) return false;
  return std::nullopt;
}

std::string describe_slowness(const PathEvidence& path) {
  if (path.usual_answers < kBurstLength * 7 / 8) {
    return fmt::format("only {} of a burst of {} probes got through in time", path.usual_answers,
                       kBurstLength);
  }
  const std::string time =
      fmt::format("a burst of {} probes took {:.3g} ms", kBurstLength, path.usual_us / 1e3);
  return is_mostly_late(path) && path.best_plane_us > 0
             ? fmt::format("{}, against {:.3g} ms on the best plane", time,
                           path.best_plane_us / 1e3)
             : time + ", far longer than between other hosts";
}

std::optional<bool> is_lossy(const PathEvidence& path, uint32_t /*good_us*/) {
  if (path.lossy_bursts >= kLossyBursts) return true;
  if (path.large_answered == 0 && loses_most_small_probes(path)) return true;
  if (path.lossy_bursts <= 1 && path.bursts >= kBurstsToClear) return false;
  return std::nullopt;
}

std::string describe_loss(const PathEvidence& path) {
  if (path.bursts == 0) return "most probes were lost";
  const uint64_t sent = uint64_t{path.bursts} * kBurstLength;
  return fmt::format("{} of {} probes were lost ({:.1f}%)", path.lost, sent,
                     100.0 * path.lost / static_cast<double>(sent));
}

}  // namespace

const std::array<PathSymptom, 4> kPathSymptoms{{
    {"silent", "is silent", "Check the cables, and the switch ports' state, VLAN and filters",
     is_silent, describe_silence},
    {"mtu", "has too small an MTU", "Raise the MTU of the switch ports", has_small_mtu,
     describe_mtu},
    {"slow", "is slow", "Check the links' speed, shapers and other load", is_slow,
     describe_slowness},
    {"lossy", "is lossy", "Check the links for CRC errors and the switch ports for drops", is_lossy,
     describe_loss},
}};

}  // namespace mrc::perf::mesh
