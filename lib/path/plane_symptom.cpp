#include "path/plane_symptom.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace mrc::path {
namespace {

constexpr uint16_t kEthernetMtu = 1500;

double microseconds(Duration time) { return to_seconds(time) * 1e6; }

}  // namespace

const char* PlaneSymptom::name() const {
  constexpr std::array<const char*, kKinds> kNames{"none", "silent", "slow", "lossy", "mtu"};
  return kNames[static_cast<size_t>(kind)];
}

std::string PlaneSymptom::describe() const {
  switch (kind) {
    case Kind::kNone: break;
    case Kind::kSilent:
      return "is silent: it answers no probe in time, so it is dead or very slow; check its cables "
             "and switches";
    case Kind::kSlow:
      return fmt::format(
          "is slow: its round trip reached {:.0f} us, against {:.0f} us on the best plane; check "
          "the speed and load of its links",
          microseconds(rtt), microseconds(best_rtt));
    case Kind::kLossy:
      return fmt::format(
          "is lossy: it lost about {:.2g}% of its packets; check its links for CRC errors and its "
          "switches for drops",
          std::min(100 * loss, 99.0F));
    case Kind::kMtu:
      return fmt::format(
          "has too small an MTU: it delivers small packets and loses large ones; give each of its "
          "ports an MTU of {} or more{}",
          needed_mtu,
          needed_mtu > kEthernetMtu ? fmt::format(" (the default is {})", kEthernetMtu) : "");
  }
  return "is healthy";
}

}  // namespace mrc::path
