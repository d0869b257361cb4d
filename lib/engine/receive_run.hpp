// A shortcut for a run of writes, SENDs or responses: packets of one QP that arrive with rising
// PSNs and differ only in their path, their PSN and their address.
//
// The packet before the run takes the usual way, with every check. One masked comparison then shows
// that those checks hold for each further frame too. What remains is the iCRC, the length and the
// bounds. The counters and the acknowledgement are brought up to date once, when the run ends.
#pragma once

#include <array>

#include "transport/queue_pair.hpp"
#include "wire/header_predictor.hpp"

namespace mrc::engine {

class ReceiveRun {
 public:
  explicit ReceiveRun(const transport::EngineShared& shared) : shared_(shared) {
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
    if (!planes_.contains(plane) || (!has_begun_ && !begin()) || !predictor_->continues_run(frame))
      return false;
    if (responder_ != nullptr ? !place(*responder_, run_, frame, plane, next_frame)
                              : !place_in_list(frame, plane, next_frame))
      return false;
    last_ = &frame;
    last_plane_ = plane;
    return true;
  }

  void end() {
    planes_ = {};
    if (has_begun_) [[unlikely]]
      settle();
  }

 private:
  template <typename Receiver>
  bool place(Receiver& receiver, typename Receiver::Run& run, const wire::Frame& frame,
             path::Plane plane, const uint8_t* next_frame) {
    const wire::WriteFields fields = predictor_->fields_of(frame);
    if (!receiver.fits_run(run, fields) ||
        !predictor_->icrc_ok(frame, {next_frame, shared_.next_placement_hint()}))
      return false;
    receiver.continue_run(run, fields, plane);
    return true;
  }
  [[gnu::noinline, gnu::flatten]] bool place_in_list(const wire::Frame& frame, path::Plane plane,
                                                     const uint8_t* next_frame) {
    return place(*stream_, list_run_, frame, plane, next_frame);
  }

  [[gnu::noinline]] bool begin() {
    const wire::Packet& packet = predictor_->packet();
    const bool is_write = wire::is_write(packet.bth->opcode);
    responder_ = is_write ? qp_->begin_run(packet, run_) : nullptr;
    stream_ = is_write ? nullptr : qp_->begin_run(packet, list_run_);
    has_begun_ = responder_ != nullptr || stream_ != nullptr;
    if (has_begun_) predictor_->begin_run(*last_);
    return has_begun_;
  }
  [[gnu::noinline]] void settle() {
    has_begun_ = false;
    if (responder_ != nullptr && run_.packets > 0)
      qp_->end_run(run_, predictor_->reread(*last_), last_plane_);
    if (stream_ != nullptr && list_run_.packets > 0)
      stream_->end_run(list_run_, predictor_->reread(*last_), last_plane_);
  }

  const transport::EngineShared& shared_;
  // The comparison covers the VLAN, so a run spans only the planes that share one.
  std::array<path::PlaneSet, path::kMaxPlanes> same_vlan_{};
  // This is empty unless a run has been offered.
  path::PlaneSet planes_;
  wire::HeaderPredictor* predictor_ = nullptr;
  transport::QueuePair* qp_ = nullptr;
  // Once the run has begun, one of the two pointers is set.
  bool has_begun_ = false;
  transport::Responder* responder_ = nullptr;
  transport::Responder::Run run_{};
  transport::StreamReceiver* stream_ = nullptr;
  transport::StreamReceiver::Run list_run_{};
  const wire::Frame* last_ = nullptr;
  path::Plane last_plane_ = 0;
};

}  // namespace mrc::engine
