#include "objects/qp.hpp"

#include <span>

#include "base/log.hpp"
#include "control/server/service.hpp"
#include "objects/boundary.hpp"
#include "objects/limits.hpp"
#include "objects/opcode_names.hpp"
#include "runtime/run_record.hpp"

namespace mrc::api {
namespace {

void check_request(const Qp::Request& request) {
  constexpr uint64_t kWrites = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
  constexpr uint64_t kSends = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
  constexpr uint64_t kReads = IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
                              IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
  const uint64_t supported = request.ordering == transport::Ordering::kMrc ? kWrites
                             : request.type == IBV_QPT_UD                  ? kSends
                                                          : kWrites | kSends | kReads;
  if (const uint64_t others = request.operations.value_or(0) & ~supported; others != 0)
    throw unsupported_send_ops(others, request.ordering);
  if (request.send_cq.ev_events() != nullptr || request.receive_cq.ev_events() != nullptr) {
    throw Error(EINVAL, "a CQ of EV events takes no completions; give the QP an ordinary CQ");
  }
  const ibv_qp_cap& limits = request.limits;
  check_limit("max_send_wr", limits.max_send_wr, 0, kMaxQueueDepth);
  check_limit("max_recv_wr", limits.max_recv_wr, 0, kMaxQueueDepth);
  check_limit("max_send_sge", limits.max_send_sge, 0, transport::kMaxSges);
  check_limit("max_recv_sge", limits.max_recv_sge, 0, transport::kMaxSges);
  // No query gives this limit, so programs make QPs until one is refused.
  if (limits.max_inline_data > kMaxInline) {
    throw ExpectedError(EINVAL, "max_inline_data is {}; this device accepts 0 to {}",
                        limits.max_inline_data, kMaxInline);
  }
}

}  // namespace

Qp::Qp(Context& owner, const Request& request)
    : ibv_qp_ex{},
      mark_(request.operations ? kExtendedMark : 0),
      owner_(owner),
      slot_(request.srq != nullptr ? request.srq->slot() : owner.device().engines().least_loaded()),
      request_(request),
      holds_{Dependents::Hold(owner.dependents()), Dependents::Hold(request.domain.dependents()),
             Dependents::Hold(request.send_cq.dependents()),
             Dependents::Hold(request.receive_cq.dependents())},
      async_events_(qp_base.mutex, qp_base.cond, qp_base.events_completed),
      qp_(slot_.engine(), protocol_setup()),
      close_hook_(request.domain.owner(), [this] { reset(); }) {
  SendBatch::install(*this);
  if (request.srq != nullptr) on_srq_.emplace(request.srq->dependents());
  request.send_cq.attach_engine(slot_, request.ordering == transport::Ordering::kRc);
  request.receive_cq.attach_engine(slot_, false);
  qp_base.context = &owner.verbs();
  qp_base.qp_context = request.user_context;
  qp_base.pd = &request.domain;
  qp_base.send_cq = request.send_cq.plain();
  qp_base.recv_cq = request.receive_cq.plain();
  qp_base.handle = qp_base.qp_num = qp_.protocol().number();
  qp_base.state = IBV_QPS_RESET;
  qp_base.qp_type = request.type;
  qp_base.srq = request.srq;
  pthread_mutex_init(&qp_base.mutex, nullptr);
  pthread_cond_init(&qp_base.cond, nullptr);
}

transport::QueuePair::Setup Qp::protocol_setup() {
  return {.domain = request_.domain.id(),
          .limits = request_.limits,
          .signal_all = request_.signal_all,
          .ordering = request_.ordering,
          .send_completions = &request_.send_cq.queue(),
          .receive_completions = &request_.receive_cq.queue(),
          .on_failure = [this](const auto& failure) { on_failure(failure); },
          .type = request_.type,
          .context = &owner_.verbs(),
          .shared_receives = request_.srq != nullptr ? &request_.srq->receives() : nullptr,
          .on_last_receive = [this] { raise(IBV_EVENT_QP_LAST_WQE_REACHED); }};
}

Qp* Qp::create(Context& owner, const Request& request) {
  check_request(request);
  owner.check_gid();
  runtime::Device& device = owner.device();
  const auto held = device.lock();
  control::start(device);
  const size_t most = device.engines().settings().sharing ? transport::Sharing::kMostQps : kMaxQps;
  if (device.engines().qp_count() >= most)
    throw Error(ENOMEM, "the device has its limit of {} QPs; destroy some", most);
  return new Qp(owner, request);
}

void Qp::destroy(Qp& qp) {
  runtime::Device& device = qp.owner_.device();
  {
    // The QP is reset first, so that it raises no new event during the wait below.
    const auto held = device.lock();
    qp.reset();
    qp.owner_.withdraw_events(qp.async_events_);
  }
  qp.async_events_.await_acknowledged();
  const auto held = device.lock();
  delete &qp;
}

void Qp::reset() {
  slot_.runner().send_delayed_acks();
  const ibv_qp_attr to_reset{};
  qp_.modify({&to_reset, IBV_QP_STATE});
  qp_base.state = IBV_QPS_RESET;
}

void Qp::on_failure(const transport::QueuePair::Failure& failure) {
  const std::string peer = request_.type == IBV_QPT_UD
                               ? ""
                               : " to " + qp_.protocol().attributes().peer().address.to_string();
  slot_.lock().warn_after_unlock(
      fmt::format("QP {:#08x}{} failed: {}", qp_base.qp_num, peer, failure.cause));
  if (failure.event) raise(*failure.event);
}

void Qp::modify(const transport::QpChange& change) {
  if ((change.verbs_mask & IBV_QP_AV) != 0) runtime::record_use(runtime::Use::kConnected);
  runtime::Device& device = owner_.device();
  const auto held = device.lock();
  slot_.runner().send_delayed_acks();
  qp_.modify(change);
  qp_base.state = qp_.protocol().state();
  // The QP may have a new peer, whose next hop the first engine must resolve.
  device.engines().node_engine().runner().notify_work();
  if (mrc_qp_hint* hint = qp_.protocol().attributes().mrc.qp_hint) {
    on_hint_.emplace(reinterpret_cast<Hint*>(hint)->dependents);
  } else {
    on_hint_.reset();
  }
}

transport::QpAttributes Qp::attributes() {
  const auto held = owner_.device().lock(slot_);
  transport::QpAttributes attributes = qp_.protocol().attributes();
  attributes.verbs.cap = request_.limits;
  qp_base.state = attributes.verbs.qp_state;
  return attributes;
}

// Returns the current time if a new request should be sent at once, and nothing if it may wait. It
// then skips the clock, because reading the clock costs as much as a post.
inline std::optional<Instant> Qp::time_to_send() const {
  if (slot_.runner().post_may_wait(qp_.protocol().packets_outstanding())) return std::nullopt;
  return slot_.runner().quick_now();
}

inline void Qp::after_posting(std::optional<Instant> now) const {
  runtime::Runner& runner = slot_.runner();
  runner.on_post();
  if (now && !slot_.engine().has_pending_sends()) runner.send_now(*now);
  runner.notify_work();
}

int Qp::post_all(std::span<const ibv_send_wr> requests) noexcept {
  const int error = or_errno_on_data_path("ibv_wr_complete", [&] {
    const auto held = owner_.device().lock(slot_);
    const auto now = time_to_send();
    const int refusal = qp_.post_all(requests, now.value_or(kLongAgo));
    after_posting(now);
    return refusal;
  });
  return error == 0 ? 0 : errno = error;
}

int Qp::post_send(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** refused) noexcept {
  return post_list("post_send", first, refused, [&](const ibv_send_wr*& next) {
    Qp& self = from(&required(qp, "qp"));
    const auto held = self.owner_.device().lock(self.slot_);
    const auto now = self.time_to_send();
    const int error = self.qp_.post_list(next, now.value_or(kLongAgo));
    self.after_posting(now);
    if (error == EOPNOTSUPP) throw unsupported_opcode(next->opcode, self.request_.ordering);
    return error;
  });
}

int Qp::post_receive(ibv_qp* qp, ibv_recv_wr* first, ibv_recv_wr** refused) noexcept {
  return post_list("post_recv", first, refused, [&](const ibv_recv_wr*& next) {
    Qp& self = from(&required(qp, "qp"));
    const auto held = self.owner_.device().lock(self.slot_);
    // The clock is read, and a response sent, only if a write with immediate is waiting for a
    // posted receive.
    const bool awaited = self.qp_.protocol().waiting_for_receive();
    const Instant now = awaited ? self.slot_.runner().quick_now() : kLongAgo;
    int error = 0;
    while (next != nullptr && (error = self.qp_.post_receive(*next, now)) == 0) next = next->next;
    if (awaited) self.slot_.runner().send_now(now);
    return error;
  });
}

}  // namespace mrc::api
