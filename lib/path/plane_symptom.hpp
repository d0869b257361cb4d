// What is wrong with a plane that a QP gives little or no data, for the log and `mrc stat`.
#pragma once

#include <cstdint>
#include <string>

#include "base/time.hpp"

namespace mrc::path {

struct PlaneSymptom {
  enum class Kind : uint8_t {
    kNone,
    // The plane answers no probe.
    kSilent,
    // The plane has a low rate or a long delay.
    kSlow,
    kLossy,
    // The plane loses every full-size packet, and delivers small ones.
    kMtu,
  };
  static constexpr size_t kKinds = static_cast<size_t>(Kind::kMtu) + 1;

  // Returns one word for the kind, such as "slow".
  const char* name() const;
  // Returns the rest of a sentence whose subject is the plane, with the figures and the remedy.
  std::string describe() const;

  Kind kind = Kind::kNone;
  // For kMtu, this is the port MTU that the QP's largest packets need.
  uint16_t needed_mtu = 0;
  // For kLossy, this is the share of packets that the plane lost.
  float loss = 0;
  // For kSlow, these are the plane's round trip under load, and the best plane's at that time.
  Duration rtt{};
  Duration best_rtt{};
};

}  // namespace mrc::path
