// The faults that probes can show on a path, which is one plane from one rank to another. Each
// symptom has a test of the path's evidence, and the words in which a finding describes it.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "perf/mesh/evidence.hpp"

namespace mrc::perf::mesh {

struct PathSymptom {
  // This is one word, such as "slow".
  const char* name;
  // This continues a sentence whose subject is a plane, as "is slow" does.
  const char* predicate;
  const char* remedy;
  // Returns whether the path has the symptom, or nothing if the evidence leaves that in doubt.
  // `good_us` is the lower quartile of `least_us` over the cluster's paths.
  std::optional<bool> (*test)(const PathEvidence& path, uint32_t good_us);
  // Says what the probes of a path with the symptom met.
  std::string (*describe)(const PathEvidence& path);
};

// An earlier symptom can cause a later one, as when a slow port's queue overflows.
extern const std::array<PathSymptom, 4> kPathSymptoms;

}  // namespace mrc::perf::mesh
