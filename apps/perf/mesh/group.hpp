#pragma once

#include <string_view>
#include <vector>

#include "perf/control_channel.hpp"
#include "perf/mesh_plan.hpp"

namespace mrc::perf {

// The ranks of mrc_mesh_bw, each with a TCP connection to rank 0.
class Group {
 public:
  explicit Group(const MeshOptions& options) : options_(options) {}

  // Returns when all have come, with the same options.
  void meet();
  // Every rank calls it, and gets what each gave, by rank.
  Json gather(std::string_view kind, const Json& own);
  // Never waits. Throws if a rank has failed or gone, or on a signal.
  void attend();
  void tell_failure(const Error& error) noexcept;

 private:
  Json terms() const;
  void admit_others();

  const MeshOptions& options_;
  std::vector<ControlChannel> channels_;
  std::vector<uint32_t> ranks_;  // at rank 0: of each channel
};

}  // namespace mrc::perf
