// The processes of one mrc_mesh_bw run, which are called ranks as in MPI. Each rank has a TCP
// connection to rank 0, which relays the messages between them. A rank that fails calls
// tell_failure(), and the other ranks then fail with its message.
#pragma once

#include <string_view>
#include <vector>

#include "perf/common/control_channel.hpp"
#include "perf/mesh/plan.hpp"

namespace mrc::perf::mesh {

class Group {
 public:
  explicit Group(const MeshOptions& options) : options_(options) {}

  // Call this first. Rank 0 waits until every rank has joined, and throws if that takes over a
  // minute or their options differ. Any other rank connects to rank 0, and does not wait for the
  // rest.
  void meet();
  // Works like MPI's allgather: every rank must call it, and each gets an array, indexed by rank,
  // of what all the ranks passed. `kind` names the step, and must be the same at every rank.
  Json gather(std::string_view kind, const Json& own);
  // Works like MPI's gather: only rank 0 gets the array, and any other rank gets null at once.
  Json collect(std::string_view kind, const Json& own);
  // Works like MPI's broadcast: every rank gets what rank 0 passed.
  Json broadcast(std::string_view kind, const Json& from_first);
  // Returns when every rank has called it.
  void barrier(std::string_view kind);
  // Keeps the connections alive, and never waits. Throws if a rank has failed or gone, or if a stop
  // signal has come.
  void attend();
  void tell_failure(const Error& error) noexcept;

 private:
  // Returns the options that must be the same at every rank.
  Json terms() const;
  void admit_others();

  const MeshOptions& options_;
  std::vector<ControlChannel> channels_;
  std::vector<uint32_t> ranks_;  // At rank 0, this holds the rank at the other end of each channel.
};

}  // namespace mrc::perf::mesh
