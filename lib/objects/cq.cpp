#include "objects/cq.hpp"

#include <bit>
#include <mutex>
#include <utility>

#include "objects/boundary.hpp"
#include "objects/limits.hpp"

namespace mrc::api {

CompletionChannel::CompletionChannel(Context& owner)
    : ibv_comp_channel{}, on_context_(owner.dependents()) {
  context = &owner.verbs();
  fd = events_.fd();
}

void CompletionChannel::destroy(CompletionChannel& channel) {
  channel.dependents_.require_none("the completion channel");
  delete &channel;
}

CompletionChannel* CompletionChannel::from(ibv_comp_channel* channel) {
  if (channel != nullptr && Context::owner_of(channel->context) == nullptr) {
    throw Error(EINVAL, "the completion channel belongs to another device");
  }
  return static_cast<CompletionChannel*>(channel);
}

int CompletionChannel::next_event(Cq*& cq) {
  pthread_testcancel();
  const int error = runtime::Device::instance().forked() ? EPERM : events_.pop([&](Cq* next) {
    next->notifications().count_delivered();
    cq = next;
  });
  if (error != 0) errno = error;
  return error == 0 ? 0 : -1;
}

Cq::Cq(Context& owner, const Request& request)
    : ibv_cq_ex{},
      owner_(owner),
      on_context_(owner.dependents()),
      notifications_(mutex, cond, comp_events_completed),
      async_events_(mutex, cond, async_events_completed),
      polled_engine_(&owner.device().engines().node_engine()),
      queue_(
          static_cast<size_t>(request.entries), [this](auto event) { on_event(event); },
          owner.device().engines().size() > 1) {
  context = &owner.verbs();
  channel = request.channel;
  cq_context = request.user_context;
  cqe = static_cast<int>(queue_.capacity());
  pthread_mutex_init(&mutex, nullptr);
  pthread_cond_init(&cond, nullptr);
  CqReader::install(*this);
  if (request.channel != nullptr) on_channel_.emplace(request.channel->dependents_);
}

Cq* Cq::create(Context& owner, const Request& request) {
  check_limit("cqe", request.entries, 1, kMaxCqEntries);
  check_limit("comp_vector", request.vector, 0, owner.verbs().num_comp_vectors - 1);
  owner.check_gid();
  return new Cq(owner, request);
}

void Cq::destroy(Cq& cq) {
  cq.owner_.device().refuse_forked();
  cq.dependents_.require_none("the CQ");
  // The first wait comes before anything is discarded, so that a refusal leaves the CQ as it was.
  // The second is for an event that another thread has taken meanwhile.
  cq.await_acknowledged();
  cq.set_destroying(true);
  if (cq.channel != nullptr) {
    static_cast<CompletionChannel*>(cq.channel)->events_.erase_if([&](const Cq* subject) {
      return subject == &cq;
    });
  }
  cq.owner_.withdraw_events(cq.async_events_);
  try {
    cq.await_acknowledged();
  } catch (...) {
    cq.set_destroying(false);
    throw;
  }
  delete &cq;
}

void Cq::await_acknowledged() const {
  notifications_.await_acknowledged();
  async_events_.await_acknowledged();
}

void Cq::set_destroying(bool destroying) {
  if (!ev_events_) return;
  const auto held = owner_.device().lock(*polled_engine_);
  destroying_ = destroying;
}

void Cq::attach_engine(runtime::EngineSlot& slot, bool may_linger) {
  feeders_ |= uint64_t{1} << owner_.device().engines().index_of(slot);
  polled_engine_ = std::has_single_bit(feeders_.load()) ? &slot : nullptr;
  if (may_linger) may_linger_ = true;
}

void Cq::carry_ev_events(bool has_state) {
  ev_events_ = std::make_unique<EvEventQueue>(queue_.capacity(), has_state, [this] {
    const auto held = owner_.device().lock(*polled_engine_);
    if (!destroying_) queue_.notify();
  });
}

void Cq::resize(int64_t entries) {
  check_limit("cqe", entries, 1, kMaxCqEntries);
  const auto held = owner_.device().lock();
  if (static_cast<size_t>(entries) < queue_.size()) {
    throw Error(EINVAL, "the CQ holds {} completions; poll them first", queue_.size());
  }
  queue_.reserve(static_cast<size_t>(entries));
  cqe = static_cast<int>(queue_.capacity());
}

void Cq::on_event(transport::CompletionQueue::Event event) {
  if (event == transport::CompletionQueue::Event::kOverrun) {
    owner_.raise({{{.cq = plain()}, IBV_EVENT_CQ_ERR}, &async_events_});
  } else if (channel != nullptr) {
    static_cast<CompletionChannel*>(channel)->events_.push(this);
  }
}

template <typename Visit>
void Cq::each_engine(Visit visit) {
  for (uint64_t engines = feeders_ | 1; engines != 0; engines &= engines - 1)
    visit(owner_.device().engines()[std::countr_zero(engines)]);
}

void Cq::leave_to_background() {
  each_engine([](runtime::EngineSlot& slot) {
    const std::lock_guard held(slot.lock());
    slot.runner().wake_background();
  });
}

transport::CompletionQueue::Polled Cq::poll_engine(runtime::EngineSlot& slot,
                                                   std::span<ibv_wc> completions) {
  const std::lock_guard held(slot.lock());
  if (!slot.is_running()) return queue_.poll(completions);
  runtime::Runner& runner = slot.runner();
  if (queue_.empty() && slot.engine().should_poll(sweep_mark_)) runner.poll();
  const auto polled = queue_.poll(completions);
  if (polled.armed) {
    runner.wake_background();
  } else if (polled.drained_a_send_queue && may_linger_.load(std::memory_order_relaxed)) {
    runner.linger(queue_);
  }
  return polled;
}

// The program is about to sleep on an armed CQ, so the poll of such a CQ leaves the engines alone.
transport::CompletionQueue::Polled Cq::poll_engines(std::span<ibv_wc> completions) {
  auto polled = queue_.poll(completions);
  if (polled.count == 0 && !polled.armed) {
    each_engine([](runtime::EngineSlot& slot) { slot.runner().assist(); });
    polled = queue_.poll(completions);
  }
  if (polled.drained_a_send_queue && may_linger_) {
    bool stops_polling = false;
    each_engine([&](runtime::EngineSlot& slot) {
      const std::unique_lock held(slot.lock(), std::try_to_lock);
      stops_polling |= held && slot.runner().expects_no_poll();
    });
    if (stops_polling) leave_to_background();
  }
  return polled;
}

int Cq::poll(ibv_cq* cq, int capacity, ibv_wc* completions) noexcept {
  size_t count = 0;
  const int error = or_errno_on_data_path("poll_cq", [&] {
    Cq& self = from(&required(cq, "cq"));
    if (capacity < 0 || (capacity > 0 && completions == nullptr)) return EINVAL;
    self.owner_.device().refuse_forked();
    runtime::EngineSlot* slot = self.polled_engine_.load(std::memory_order_acquire);
    const std::span room(completions, static_cast<size_t>(capacity));
    const auto polled = slot != nullptr ? self.poll_engine(*slot, room) : self.poll_engines(room);
    count = polled.count;
    return count == 0 && polled.overrun ? EOVERFLOW : 0;
  });
  return error != 0 ? -error : static_cast<int>(count);
}

int Cq::request_notification(ibv_cq* cq, int solicited_only) noexcept {
  return or_errno_on_data_path("req_notify_cq", [&] {
    Cq& self = from(&required(cq, "cq"));
    self.owner_.device().refuse_forked();
    runtime::EngineSlot* slot = self.polled_engine_.load(std::memory_order_acquire);
    if (slot == nullptr) {
      self.queue_.arm(solicited_only != 0);
      return self.leave_to_background();
    }
    const std::lock_guard held(slot->lock());
    self.queue_.arm(solicited_only != 0);
    if (slot->is_running()) slot->runner().wake_background();
  });
}

}  // namespace mrc::api
