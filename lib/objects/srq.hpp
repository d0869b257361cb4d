// The verbs object for a shared receive queue (SRQ). All QPs of an SRQ are on one engine
// (packet-processing loop), whose lock guards the SRQ too.
#pragma once

#include "objects/memory.hpp"

namespace mrc::api {

class Srq : public ibv_srq, NonMovable {
 public:
  // The `srq_limit` of `limits` is ignored, as in verbs. The first SRQ starts the device, as the
  // first QP does.
  static Srq* create(Pd& domain, const ibv_srq_attr& limits, void* user_context);
  // Throws EBUSY while a QP uses the SRQ, or if its events stay unacknowledged for a few seconds.
  static void destroy(Srq& srq);
  // Throws unless the SRQ belongs to the MRC device.
  static Srq& from(ibv_srq* srq);

  // Implements ibv_post_srq_recv.
  static int post(ibv_srq* srq, ibv_recv_wr* first, ibv_recv_wr** refused) noexcept;
  // `mask` holds IBV_SRQ_* flags. Only the limit can change.
  void modify(const ibv_srq_attr& change, unsigned mask);
  ibv_srq_attr attributes() const;

  runtime::EngineSlot& slot() const { return slot_; }
  transport::PostedReceives& receives() { return receives_; }
  Dependents& dependents() { return dependents_; }

 private:
  Srq(Pd& domain, const ibv_srq_attr& limits, void* user_context);

  // The device's lock guards this count of the process's SRQs.
  static inline size_t count_ = 0;

  Context& owner_;
  runtime::EngineSlot& slot_;
  ibv_srq_attr limits_;
  Dependents::Hold on_domain_;
  Dependents dependents_;
  UnackedEvents async_events_;
  transport::PostedReceives receives_;
};

}  // namespace mrc::api
