// What one or more nodes' loop probes have shown.
#pragma once

#include <vector>

#include "config/device_config.hpp"
#include "control/model/json.hpp"
#include "node/loop_prober.hpp"
#include "path/loop.hpp"

namespace mrc::control {

constexpr int kSurveyFormat = 1;
constexpr uint32_t kLongestTimeout = 2000;  // in rounds

struct Survey {
  struct Sighting {
    uint32_t host;
    path::Loop loop;
    path::LoopTally tally;
  };

  static Survey of(const path::Topology& plan, const wire::IpAddress& address,
                   const transport::LoopProber& prober);
  bool is_of(const path::Topology& fabric) const;
  // Throws if the other is of another fabric.
  void merge(const Survey& other);

  path::Topology plan;
  std::vector<Sighting> sightings;
};

// Throws unless the config file has the plan.
const path::Topology& plan_in(const config::DeviceConfig& config);

Json encode(const Survey& survey);
// Throws unless it is sound.
Survey decode_survey(const Json& document);

}  // namespace mrc::control
