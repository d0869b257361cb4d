// Probes the paths of one plane to a peer, and finds the paths that are dead. A path is selected by
// an entropy value (EV). The process that has the ports sends the probes.
#pragma once

#include <nlohmann/json.hpp>

#include <span>
#include <string>
#include <vector>

#include "mrc/shared/port_owner.hpp"

namespace mrc::cli {

struct ProbedPath {
  // The process that has the ports knows the EV by this number.
  uint32_t index;
  std::string ev;
  // In a planned fabric this names the highest switch or link of the path. Otherwise it is empty.
  std::string via;
};

// What came back from a run of probes of one size.
struct Echoes {
  uint32_t sent = 0;
  uint32_t lost = 0;
  // This is null unless the peer described itself, and so answered at full length.
  control::Json peer;
  // No probe on these paths was answered.
  std::vector<ProbedPath> silent;
};

class PathProbes {
 public:
  // confirm_silent() sends this many probes on each path. Where switches choose the way back, a
  // sound path may still lose half of its answers.
  static constexpr uint32_t kProbesToConfirm = 20;

  PathProbes(PortOwner& owner, const wire::IpAddress& peer, uint32_t plane);

  // Returns the paths that the probes take. There are none if all the plane's EVs take one path, or
  // if a process of an earlier release has the ports. That process then chooses the EVs.
  const std::vector<ProbedPath>& paths() const { return paths_; }
  // Returns a copy that does not probe these paths.
  PathProbes without(std::span<const ProbedPath> paths) const;

  // Repeats a probe until it is answered, and returns the reply to the "try-plane" request.
  // `payload` is the size of the write that a probe stands for, here and below.
  control::Json try_plane(uint32_t payload);
  // Sends `probes` probes on the paths in turn, and resends none.
  Echoes echo(uint32_t payload, uint32_t probes, Duration timeout);
  // Probes the paths again, often enough to rule out random loss, and returns those that stay
  // silent.
  std::vector<ProbedPath> confirm_silent(std::span<const ProbedPath> paths, uint32_t payload,
                                         Duration timeout);

 private:
  // Sends a control request about this peer and plane. Returns null if the process is of an earlier
  // release, and lacks the request.
  control::Json ask(const char* verb, control::Json request);
  // Sends `probes` probes, of which `run` in a row take the same one of `paths`.
  Echoes send(std::span<const ProbedPath> paths, uint32_t run, uint32_t payload, uint32_t probes,
              Duration timeout);

  PortOwner* owner_;
  wire::IpAddress peer_;
  uint32_t plane_;
  std::vector<ProbedPath> paths_;
};

}  // namespace mrc::cli
