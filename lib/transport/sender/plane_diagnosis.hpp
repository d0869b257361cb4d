// Names what is wrong with each plane that a QP gives little or no data.
//
// Planes are cut and avoided within microseconds, and often only for a moment. An operator wants to
// hear of lasting trouble alone, so a plane is first watched for a while. It gets a symptom if it
// has carried far less than the others in two watches in a row, because one burst of overload can
// spoil a single watch. It loses the symptom once it has carried its share for a whole watch.
#pragma once

#include <array>
#include <utility>

#include "path/plane_health.hpp"
#include "path/plane_symptom.hpp"
#include "path/remote_node.hpp"

namespace mrc::transport {

class PlaneDiagnosis {
 public:
  // `records` covers all QPs to the peer. One QP among many may shun a healthy plane
  // for long, because it sends too little to correct its view.
  PlaneDiagnosis(const path::PlaneHealth& health, const path::PlaneRecords& records)
      : health_(health), records_(records) {}

  // Starts to watch the plane, unless it is already watched.
  void watch(path::Plane plane, Instant now);
  // These two functions record why a plane's limit was cut. `given_up` means that the plane lost
  // packets even with one in flight, which leaves no doubt about a small MTU, so that symptom is
  // set at once.
  void on_slow(path::Plane plane, Instant now);
  void on_lossy(path::Plane plane, double rate, bool only_large_packets, bool given_up,
                Instant now);
  // Judges the planes that have been watched for long enough. Returns those that have recovered.
  path::PlaneSet review(Instant now);

  const path::PlaneSymptom& symptom(path::Plane plane) const { return planes_[plane].symptom; }
  // Returns the planes that have got a new kind of symptom since the last call.
  path::PlaneSet take_news() { return std::exchange(news_, {}); }

 private:
  struct State {
    path::PlaneSymptom symptom;
    // This is what the last watch found. It becomes the symptom if the next watch finds a fault
    // too.
    path::PlaneSymptom finding;
    // This is what the latest cut of this watch pointed to.
    path::PlaneSymptom suspicion;
    // The watch began at this time, and the counts below were then these.
    Instant since = kLongAgo;
    uint32_t sent = 0;
    uint32_t sent_on_others = 0;
    path::PlaneHealth::ProbeCounts probes;
  };

  void begin_watch(path::Plane plane, Instant now);
  uint32_t sent_on_others(path::Plane plane) const;
  path::PlaneSymptom slowness_of(path::Plane plane) const;
  // Returns the symptom of a plane that has carried too little during its watch.
  path::PlaneSymptom diagnose(path::Plane plane) const;
  void set_symptom(path::Plane plane, const path::PlaneSymptom& symptom);

  const path::PlaneHealth& health_;
  const path::PlaneRecords& records_;
  path::PlaneSet watched_;
  path::PlaneSet news_;
  std::array<State, path::kMaxPlanes> planes_{};
};

}  // namespace mrc::transport
