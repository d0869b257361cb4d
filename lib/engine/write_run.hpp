// A shortcut for a run of writes: packets of one QP that arrive with rising PSNs and differ only in
// their path, their PSN and their address.
//
// The packet before the run takes the usual way, with every check. One masked comparison then shows
// that those checks hold for each further frame too. What remains is the iCRC, the length and the
// bounds. The counters and the acknowledgement are brought up to date once, when the run ends.
#pragma once

#include <array>

#include "transport/queue_pair.hpp"
#include "wire/header_predictor.hpp"

namespace mrc::engine {

class WriteRun {
 public:
  explicit WriteRun(const transport::EngineShared& shared) : shared_(shared) {
    const auto& links = shared.settings.links;
    for (const path::Plane plane : path::PlaneSet::first(shared.settings.planes())) {
      for (const path::Plane other : path::PlaneSet::first(shared.settings.planes()))
        same_vlan_[plane].set(other, links[plane].vlan == links[other].vlan);
    }
  }

  // Call this when `qp` has been given the packet that `predictor` last matched, from `frame`. The
  // frame must stay valid until end().
  void offer(wire::HeaderPredictor& predictor, const wire::Frame& frame, path::Plane plane,
             transport::QueuePair& qp) {
    predictor_ = &predictor;
    last_ = &frame;
    planes_ = same_vlan_[plane];
    qp_ = &qp;
  }

  // Places the frame's payload if the frame continues the run. Otherwise this changes nothing, and
  // the caller must call end() before the frame takes the usual way. `next_frame` is prefetched.
  bool take(const wire::Frame& frame, path::Plane plane, const uint8_t* next_frame) {
    if (!planes_.contains(plane) || (responder_ == nullptr && !begin()) ||
        !predictor_->continues_run(frame))
      return false;
    const wire::WriteFields write = predictor_->fields_of(frame);
    if (!responder_->fits_run(run_, write) ||
        !predictor_->icrc_ok(frame, {next_frame, shared_.next_placement_hint()}))
      return false;
    responder_->continue_run(run_, write, plane);
    last_ = &frame;
    last_plane_ = plane;
    return true;
  }

  void end() {
    planes_ = {};
    if (responder_ != nullptr) [[unlikely]]
      settle();
  }

 private:
  [[gnu::noinline]] bool begin() {
    responder_ = qp_->begin_run(predictor_->packet(), run_);
    if (responder_ != nullptr) predictor_->begin_run(*last_);
    return responder_ != nullptr;
  }
  [[gnu::noinline]] void settle() {
    if (run_.packets > 0) qp_->end_run(run_, predictor_->reread(*last_), last_plane_);
    responder_ = nullptr;
  }

  const transport::EngineShared& shared_;
  // The comparison covers the VLAN, so a run spans only the planes that share one.
  std::array<path::PlaneSet, path::kMaxPlanes> same_vlan_{};
  // This is empty unless a run has been offered.
  path::PlaneSet planes_;
  wire::HeaderPredictor* predictor_ = nullptr;
  transport::QueuePair* qp_ = nullptr;
  // This is null unless the run has begun.
  transport::Responder* responder_ = nullptr;
  transport::Responder::Run run_{};
  const wire::Frame* last_ = nullptr;
  path::Plane last_plane_ = 0;
};

}  // namespace mrc::engine
