// Decides which of the QPs' findings about sick planes reach the log. Thousands of QPs may find the
// same fault, and a plane may relapse many times a second, so a device logs each symptom of each
// plane at most once a minute.
#pragma once

#include <fmt/format.h>

#include <array>
#include <atomic>
#include <optional>
#include <string>

#include "path/plane_symptom.hpp"
#include "topology/plane.hpp"
#include "wire/address.hpp"

namespace mrc::runtime {

class PlaneLog {
 public:
  // Returns the line to log, if one is due. Any engine's thread may call this.
  std::optional<std::string> line_for(const wire::IpAddress& peer, path::Plane plane,
                                      const path::PlaneSymptom& symptom, Instant now) {
    std::atomic<Instant>& quiet_until = quiet_until_[plane][static_cast<size_t>(symptom.kind)];
    Instant until = quiet_until;
    if (now < until || !quiet_until.compare_exchange_strong(until, now + 60s)) return std::nullopt;
    return fmt::format("plane {} to {} {}", plane, peer.to_string(), symptom.describe());
  }

 private:
  std::array<std::array<std::atomic<Instant>, path::PlaneSymptom::kKinds>, path::kMaxPlanes>
      quiet_until_{};
};

}  // namespace mrc::runtime
