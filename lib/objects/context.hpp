#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <functional>
#include <list>
#include <utility>

#include "objects/event_queue.hpp"
#include "runtime/device.hpp"

namespace mrc::api {

// Counts the objects that depend on another, which cannot be destroyed while there are any.
class Dependents : NonMovable {
 public:
  class Hold : NonMovable {
   public:
    explicit Hold(Dependents& dependents) : dependents_(dependents) { ++dependents_.count_; }
    ~Hold() { --dependents_.count_; }

   private:
    Dependents& dependents_;
  };

  bool none() const { return count_ == 0; }
  void require_none(const char* what) const {
    if (!none())
      throw Error(EBUSY, "{} is still used by {} objects; destroy those first", what,
                  count_.load());
  }

 private:
  std::atomic<unsigned> count_ = 0;
};

// The events of one object that the application has been given. It acknowledges them in the verbs
// structure's own fields, which libibverbs also writes.
class UnackedEvents {
 public:
  UnackedEvents(pthread_mutex_t& mutex, pthread_cond_t& changed, uint32_t& acknowledged)
      : mutex_(mutex), changed_(changed), acknowledged_(acknowledged) {}

  void incur() { ++reported_; }
  void acknowledge(uint32_t count);
  // Waits a few seconds for another thread to acknowledge the rest, then throws EBUSY.
  void await_settled() const;

 private:
  pthread_mutex_t& mutex_;
  pthread_cond_t& changed_;
  uint32_t& acknowledged_;
  std::atomic<uint32_t> reported_ = 0;
};

// What ibv_open_device and mrc_create_context each give: a home for objects and their events.
class Context : NonMovable {
 public:
  struct Event {
    ibv_async_event what;
    UnackedEvents* unacked;
  };

  explicit Context(ibv_context& verbs) : verbs_(verbs) {}

  // Null for another provider's context.
  static Context* behind(ibv_context* verbs);
  // Makes `verbs` ours. It must be followed in memory by room for one pointer.
  void adopt();

  // Deletes it and returns true, unless it still has objects. Those then stay allocated, as with
  // any device, but their QPs stop and their memory is out of reach.
  static bool close(Context& context);

  // An object that reaches the network, for as long as this lives. Needs the device's lock.
  class CloseHook : NonMovable {
   public:
    CloseHook(Context& owner, std::function<void()> end)
        : list_(owner.close_hooks_), place_(list_.insert(list_.end(), std::move(end))) {}
    ~CloseHook() { list_.erase(place_); }

   private:
    std::list<std::function<void()>>& list_;
    std::list<std::function<void()>>::iterator place_;
  };

  ibv_context& verbs() const { return verbs_; }
  runtime::Device& device() const { return device_; }
  Dependents& dependents() { return dependents_; }

  int event_fd() const { return events_.fd(); }
  void raise(const Event& event) { events_.push(event); }
  // Returns 0, or -1 and errno.
  int next_event(ibv_async_event& event);
  void withdraw_events(const UnackedEvents& unacked);

 private:
  ibv_context& verbs_;
  runtime::Device& device_ = runtime::Device::instance();
  Dependents dependents_;
  std::list<std::function<void()>> close_hooks_;
  EventQueue<Event> events_;
};

}  // namespace mrc::api
