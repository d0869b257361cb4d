#include "api/cm/manager.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/log.hpp"
#include "runtime/process_exit.hpp"

namespace mrc::cm {
namespace {

constexpr size_t kMostIds = 65535;
constexpr size_t kLongestBacklog = 1024;
constexpr size_t kMostSilent = 32;
// A listener that lacks descriptors or memory tries again after this time.
constexpr Duration kAcceptPause = 100ms;

}  // namespace

Manager& Manager::instance() {
  static Manager* manager = nullptr;
  static unsigned generation = 0;
  if (manager == nullptr || generation != ForkLock::generation()) {
    manager = new Manager;
    generation = ForkLock::generation();
  }
  return *manager;
}

Manager::Manager() {
  runtime::end_process_with_program();
  start_library_thread("mrc-cm", [this] { run(); }).detach();
}

template <typename... Arguments>
Id& Manager::add(Arguments&&... arguments) {
  if (free_.empty()) {
    if (ids_.size() == kMostIds)
      throw Error(ENOMEM, "a process can have {} rdma_cm ids; destroy some first", kMostIds);
    ids_.emplace_back();
    // With this room, destroy() needs no memory.
    free_.reserve(ids_.capacity());
    free_.push_back(ids_.size() - 1);
  }
  const Handle handle = free_.back();
  ids_[handle] = std::make_unique<Id>(handle, std::forward<Arguments>(arguments)...);
  free_.pop_back();
  return *ids_[handle];
}

Id& Manager::create(Channel& channel, uint64_t uid) {
  Id& id = add(poller_);
  id.set_uid(uid);
  id.move_to(channel);
  return id;
}

Id& Manager::find(Handle handle) {
  if (handle >= ids_.size() || !ids_[handle] || ids_[handle]->channel() == nullptr)
    throw Error(ENOENT, "the rdma_cm id {} does not exist", handle);
  return *ids_[handle];
}

void Manager::destroy(Id& id) {
  const Handle handle = id.handle();
  if (id.channel() != nullptr) id.channel()->withdraw(handle);
  if (backlogs_.erase(handle) > 0) {
    std::erase_if(listener_of_, [&](const auto& entry) {
      if (entry.second != handle) return false;
      ids_[entry.first].reset();
      free_.push_back(entry.first);
      return true;
    });
  }
  if (const auto entry = listener_of_.extract(handle)) {
    Id& listener = *ids_[entry.mapped()];
    Backlog& backlog = backlogs_.at(listener.handle());
    std::erase(backlog.silent, handle);
    backlog.announced -= listener.channel()->withdraw(handle).size();
    pace(listener);
  }
  ids_[handle].reset();
  free_.push_back(handle);
}

void Manager::listen(Id& id, uint32_t backlog, const LocalDevice& device) {
  backlogs_[id.handle()].limit =
      backlog == 0 || backlog > kLongestBacklog ? kLongestBacklog : backlog;
  id.listen(device);
}

std::optional<rdma_ucm_event_resp> Manager::take_event(Channel& channel) {
  const std::optional<Event> event = channel.pop();
  if (!event) return std::nullopt;
  Id& owner = *ids_[event->owner];
  owner.count_reported();
  if (listener_of_.erase(event->record.id) > 0) {
    --backlogs_.at(owner.handle()).announced;
    pace(owner);
    ids_[event->record.id]->move_to(channel);
  }
  return event->record;
}

void Manager::run() {
  for (;; log::write_deferred()) {
    try {
      const std::span<const Handle> ready = poller_.wait();
      const ForkLock held;
      for (const Handle handle : ready) serve(handle, &Id::on_ready);
      while (const auto handle = poller_.take_expired()) serve(*handle, &Id::on_deadline);
    } catch (const std::bad_alloc&) {
      std::this_thread::sleep_for(kAcceptPause);
    } catch (const Error& error) {
      return log::error(error.what());
    }
  }
}

void Manager::serve(Handle handle, void (Id::*step)()) {
  if (!ids_[handle]) return;
  Id& id = *ids_[handle];
  if (id.state() == Id::State::kListening) return accept_from(id);
  (id.*step)();
  const auto found = listener_of_.find(handle);
  if (found == listener_of_.end()) return;
  if (id.state() == Id::State::kFailed) return destroy(id);
  Id& listener = *ids_[found->second];
  Backlog& backlog = backlogs_.at(listener.handle());
  if (id.state() == Id::State::kRequestReceived && std::erase(backlog.silent, handle) > 0) {
    listener.announce(id);
    ++backlog.announced;
    pace(listener);
  }
}

void Manager::accept_from(Id& listener) {
  Backlog& backlog = backlogs_.at(listener.handle());
  pace(listener);
  if (backlog.announced >= backlog.limit) return;
  UniqueFd socket = UniqueFd::from([&] {
    return accept4(listener.socket().get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  });
  if (!socket) {
    if (errno == EAGAIN || errno == ECONNABORTED) return;
    poller_.watch(listener.handle(), listener.socket(), 0);
    return poller_.set_deadline(listener.handle(), kAcceptPause);
  }
  if (backlog.silent.size() == kMostSilent) destroy(*ids_[backlog.silent.front()]);
  Handle handle = 0;
  try {
    handle = add(listener, std::move(socket)).handle();
  } catch (const Error&) {
    return;  // The peer has gone already, or there are too many ids.
  }
  listener_of_[handle] = listener.handle();
  backlog.silent.push_back(handle);
  serve(handle, &Id::on_ready);
}

void Manager::pace(Id& listener) {
  const Backlog& backlog = backlogs_.at(listener.handle());
  poller_.watch(listener.handle(), listener.socket(),
                backlog.announced < backlog.limit ? uint32_t{EPOLLIN} : 0);
}

}  // namespace mrc::cm
