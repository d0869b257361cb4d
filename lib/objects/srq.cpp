#include "objects/srq.hpp"

#include "control/server/service.hpp"
#include "objects/boundary.hpp"
#include "objects/limits.hpp"

namespace mrc::api {

// An SRQ has no QPs yet by which to choose, so the engines take SRQs in turn.
Srq::Srq(Pd& domain, const ibv_srq_attr& limits, void* user_context)
    : ibv_srq{},
      owner_(domain.owner()),
      slot_(owner_.device().engines()[count_ % owner_.device().engines().size()]),
      limits_(limits),
      on_domain_(domain.dependents()),
      async_events_(mutex, cond, events_completed),
      receives_({limits.max_wr, limits.max_sge}, domain.id(), [this] {
        owner_.raise({{{.srq = this}, IBV_EVENT_SRQ_LIMIT_REACHED}, &async_events_});
      }) {
  context = domain.context;
  srq_context = user_context;
  pd = &domain;
  pthread_mutex_init(&mutex, nullptr);
  pthread_cond_init(&cond, nullptr);
  ++count_;
}

Srq* Srq::create(Pd& domain, const ibv_srq_attr& limits, void* user_context) {
  check_limit("max_wr", limits.max_wr, 1, kMaxQueueDepth);
  check_limit("max_sge", limits.max_sge, 0, transport::kMaxSges);
  domain.owner().check_gid();
  runtime::Device& device = domain.owner().device();
  const auto held = device.lock();
  control::start(device);
  if (count_ >= kMaxSrqs)
    throw Error(ENOMEM, "the device has its limit of {} SRQs; destroy some", kMaxSrqs);
  return new Srq(domain, limits, user_context);
}

// Only a QP causes an event, so an SRQ without QPs raises no new one.
void Srq::destroy(Srq& srq) {
  runtime::Device& device = srq.owner_.device();
  device.refuse_forked();
  srq.dependents_.require_none("the SRQ");
  srq.owner_.withdraw_events(srq.async_events_);
  srq.async_events_.await_acknowledged();
  const auto held = device.lock();
  --count_;
  delete &srq;
}

Srq& Srq::from(ibv_srq* srq) {
  if (Context::owner_of(required(srq, "srq").context) == nullptr)
    throw Error(EINVAL, "the SRQ belongs to another device");
  return static_cast<Srq&>(*srq);
}

int Srq::post(ibv_srq* srq, ibv_recv_wr* first, ibv_recv_wr** refused) noexcept {
  return post_list("post_srq_recv", first, refused, [&](const ibv_recv_wr*& next) {
    auto& self = static_cast<Srq&>(required(srq, "srq"));
    const auto held = self.owner_.device().lock(self.slot_);
    int error = 0;
    while (next != nullptr && (error = self.receives_.post(*next)) == 0) next = next->next;
    if (!self.receives_.starved().empty()) {
      const Instant now = self.slot_.runner().quick_now();
      self.slot_.engine().on_receives_posted(self.receives_, now);
      self.slot_.runner().send_now(now);
    }
    return error;
  });
}

void Srq::modify(const ibv_srq_attr& change, unsigned mask) {
  if ((mask & ~unsigned{IBV_SRQ_LIMIT}) != 0)
    throw Error(EOPNOTSUPP, "only an SRQ's limit can change; create a larger SRQ instead");
  if (mask == 0) return;
  check_limit("srq_limit", change.srq_limit, 0, limits_.max_wr);
  const auto held = owner_.device().lock(slot_);
  receives_.arm(change.srq_limit);
}

ibv_srq_attr Srq::attributes() const {
  const auto held = owner_.device().lock(slot_);
  return {limits_.max_wr, limits_.max_sge, receives_.limit()};
}

}  // namespace mrc::api
