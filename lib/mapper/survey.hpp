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

// The version of a survey's JSON form. decode_survey() refuses any other version.
constexpr int kSurveyFormat = 1;
// This is the upper limit of `mrc map --patience`, the time after which a probe counts as lost. The
// unit is a round of probes, which is sent every LoopProber::kInterval (1 ms).
constexpr uint32_t kLongestTimeout = 2000;

struct Survey {
  // The results of one loop of one host.
  struct LoopResult {
    // This is the host's number in `plan`.
    uint32_t host;
    path::Loop loop;
    path::LoopTally tally;
  };

  // Returns the results that `prober` has so far. `address` is that of the probing host, and must
  // belong to a host of `plan`.
  static Survey of(const path::Topology& plan, const wire::IpAddress& address,
                   const transport::LoopProber& prober);
  // Whether the survey was made in a fabric of this shape.
  bool is_of(const path::Topology& fabric) const;
  // Appends the other survey's results, without combining those of the same loop. Throws if that
  // survey is of another fabric, unless this survey has no results yet, in which case it adopts the
  // other's fabric.
  void merge(const Survey& other);

  // The plan is the fabric's intended wiring, which `mrc plan` writes into each host's config file.
  path::Topology plan;
  std::vector<LoopResult> loop_results;
};

// Returns the fabric's topology from a config file. Throws if the file has no plan.
const path::Topology& plan_in(const config::DeviceConfig& config);

Json encode(const Survey& survey);
// Throws if the document is not a valid survey.
Survey decode_survey(const Json& document);

}  // namespace mrc::control
