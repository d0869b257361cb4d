// A survey: the results of the loop probes of one or more hosts, with the topology of their fabric.
// A loop probe goes into the fabric and back to its sender (see path/loop.hpp). Surveys are
// exchanged as JSON, so that `mrc map` can merge those of many hosts and diagnose the whole fabric.
#pragma once

#include <vector>

#include "config/device_config.hpp"
#include "control/model/json.hpp"
#include "node/loop_prober.hpp"
#include "path/loop.hpp"

namespace mrc::control {

constexpr int kSurveyFormat = 1;
constexpr uint32_t kLongestTimeout = 2000;  // A probe's timeout is counted in rounds of probes.

struct Survey {
  // The results of one loop of one host.
  struct LoopResult {
    uint32_t host;
    path::Loop loop;
    path::LoopTally tally;
  };

  static Survey of(const path::Topology& plan, const wire::IpAddress& address,
                   const transport::LoopProber& prober);
  bool is_of(const path::Topology& fabric) const;
  // Adds the other survey's results. Throws if that survey is of another fabric.
  void merge(const Survey& other);

  path::Topology plan;
  std::vector<LoopResult> loop_results;
};

// Returns the fabric's topology. Throws if the config file does not give it.
const path::Topology& plan_in(const config::DeviceConfig& config);

Json encode(const Survey& survey);
// Throws if the document is not a valid survey.
Survey decode_survey(const Json& document);

}  // namespace mrc::control
