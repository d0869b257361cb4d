#include "objects/context.hpp"

#include "objects/cq.hpp"
#include "objects/qp.hpp"
#include "runtime/run_record.hpp"

namespace mrc::api {
namespace {

constexpr time_t kSecondsToAcknowledge = 5;

Context*& owner_slot(ibv_context& verbs) { return *reinterpret_cast<Context**>(&verbs + 1); }

}  // namespace

void UnackedEvents::acknowledge(uint32_t count) {
  pthread_mutex_lock(&mutex_);
  acknowledged_ += count;
  pthread_cond_broadcast(&changed_);
  pthread_mutex_unlock(&mutex_);
}

void UnackedEvents::await_acknowledged() const {
  timespec deadline{};
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += kSecondsToAcknowledge;
  const auto unacked = [&] { return static_cast<int32_t>(reported_ - acknowledged_); };
  pthread_mutex_lock(&mutex_);
  for (int error = 0; unacked() > 0 && error == 0;) {
    error = pthread_cond_timedwait(&changed_, &mutex_, &deadline);
  }
  const int32_t left = unacked();
  pthread_mutex_unlock(&mutex_);
  if (left > 0)
    throw Error(EBUSY, "{} of the object's events are not acknowledged; acknowledge them first",
                left);
}

Context* Context::owner_of(ibv_context* verbs) {
  return verbs != nullptr && verbs->ops.post_send == &Qp::post_send ? owner_slot(*verbs) : nullptr;
}

void Context::adopt() {
  runtime::record_use(runtime::Use::kQueried);
  owner_slot(verbs_) = this;
  verbs_.ops.post_send = &Qp::post_send;
  verbs_.ops.post_recv = &Qp::post_receive;
  verbs_.ops.post_srq_recv = &Srq::post;
  verbs_.ops.poll_cq = &Cq::poll;
  verbs_.ops.req_notify_cq = &Cq::request_notification;
  verbs_.async_fd = event_fd();
  verbs_.num_comp_vectors = 1;
}

bool Context::close(Context& context) {
  if (context.dependents_.none()) {
    delete &context;
    return true;
  }
  const auto held = context.device_.lock();
  for (const auto& end : context.close_hooks_) end();
  return false;
}

wire::IpAddress Context::report_gid() {
  check_gid();
  const auto held = device_.lock_for_query();
  device_.claim();
  reported_end_ = device_.link_end();
  return device_.config().transport.address;
}

void Context::check_gid() const {
  // A context from mrc_create_context has the GID of the one from ibv_open_device. The provider
  // asks for the GID before adopt(), when there is no owner yet.
  const Context* owner = owner_of(&verbs_);
  const Context& opened = owner != nullptr ? *owner : *this;
  if (opened.generation_ == ForkLock::generation()) return;
  const auto held = device_.lock_for_query();
  if (opened.reported_end_ && !device_.reclaim(*opened.reported_end_)) {
    throw Error(EPERM,
                "the GID of this context stays with the parent of this forked process; open the "
                "device again in the child, and query the new context's GID");
  }
}

int Context::next_event(ibv_async_event& event) {
  const int error = device_.forked() ? EPERM : events_.pop([&](const Event& next) {
    next.unacked->count_delivered();
    event = next.what;
  });
  if (error != 0) errno = error;
  return error == 0 ? 0 : -1;
}

void Context::withdraw_events(const UnackedEvents& unacked) {
  events_.erase_if([&](const Event& event) { return event.unacked == &unacked; });
}

}  // namespace mrc::api
