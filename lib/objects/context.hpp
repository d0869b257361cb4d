// A device context, as ibv_open_device and mrc_create_context return it. A context owns PDs, CQs
// and QPs, and queues their asynchronous events. Dependents and UnackedEvents enforce the verbs
// rules for destroying an object: no other object may depend on the object, and all the object's
// events must have been acknowledged.
#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <functional>
#include <list>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "objects/event_queue.hpp"
#include "runtime/device.hpp"

namespace mrc::api {

// Counts the objects that depend on one object, such as the QPs of a CQ. Each dependent keeps a
// Hold. The object cannot be destroyed while the count is above zero.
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
  // Throws EBUSY if the object has dependents. `what` names the object in the message, as in "the
  // CQ".
  void require_none(const char* what) const {
    if (!none())
      throw Error(EBUSY, "{} is still used by {} objects; destroy those first", what,
                  count_.load());
  }

 private:
  std::atomic<unsigned> count_ = 0;
};

// Counts the events of one object that the application has received and not yet acknowledged. The
// constructor takes the mutex, condition variable and counter of the object's ibv_cq or ibv_qp,
// because libibverbs's own ibv_ack_* functions also count acknowledgements there.
class UnackedEvents {
 public:
  UnackedEvents(pthread_mutex_t& mutex, pthread_cond_t& changed, uint32_t& acknowledged)
      : mutex_(mutex), changed_(changed), acknowledged_(acknowledged) {}

  // Counts one event as given to the application.
  void count_delivered() { ++reported_; }
  // Counts `count` events as acknowledged, and wakes await_acknowledged().
  void acknowledge(uint32_t count);
  // Waits a few seconds for another thread to acknowledge the remaining events. Throws EBUSY if
  // some are still unacknowledged then.
  void await_acknowledged() const;

 private:
  pthread_mutex_t& mutex_;
  pthread_cond_t& changed_;
  uint32_t& acknowledged_;
  std::atomic<uint32_t> reported_ = 0;
};

class Context : NonMovable {
 public:
  struct Event {
    ibv_async_event what;
    // This is the counter of the CQ, QP or SRQ that the event is about.
    UnackedEvents* unacked;
  };

  // `verbs` is the structure that the program holds. The caller allocates and frees that structure.
  explicit Context(ibv_context& verbs) : verbs_(verbs) {}

  // Returns the Context that owns `verbs`, or null if `verbs` belongs to another provider.
  static Context* owner_of(ibv_context* verbs);
  // Makes this object the owner_of() its ibv_context, and installs the post, poll and notify
  // operations and the async_fd there. A pointer to this object is stored in the word after the
  // ibv_context, so the caller must have allocated room for that word.
  void adopt();

  // Deletes the context and returns true, unless the context still has objects. In that case the
  // context and its objects are never freed, because the program may still point to them. The
  // result is then false, and the caller must not free the ibv_context either. The leftover QPs are
  // reset, and the leftover MRs' keys stop working.
  static bool close(Context& context);

  // While a hook exists, close() calls its function `end`, which cuts a leftover QP or MR off from
  // the network. The caller holds at least the registration lock to construct or destroy a
  // hook, and `end` runs under the device's lock (the locks of all engines).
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

  // Claims the device's address, and returns it for the program. From then on the address holds for
  // this context, also after a fork. Throws EBUSY if the default link has no free end.
  wire::IpAddress report_gid();
  // Throws EPERM in a forked child that cannot have the GID which this context has reported,
  // because the parent keeps it. Call this, with no lock held, before creating an object.
  void check_gid() const;

  int event_fd() const { return events_.fd(); }
  // Queues an asynchronous event for the application.
  void raise(const Event& event) { events_.push(event); }
  // Takes the next event, and blocks as a read of event_fd() would. Returns 0, or -1 with errno
  // set. The event counts as unacknowledged from then on.
  int next_event(ibv_async_event& event);
  // Discards the queued events of the object that owns `unacked`, before it is destroyed.
  void withdraw_events(const UnackedEvents& unacked);

 private:
  ibv_context& verbs_;
  runtime::Device& device_ = runtime::Device::instance();
  unsigned generation_ = ForkLock::generation();
  // report_gid() has returned the address of this end of the default link. The first engine's lock
  // guards the value.
  std::optional<unsigned> reported_end_;
  Dependents dependents_;
  std::list<std::function<void()>> close_hooks_;
  EventQueue<Event> events_;
};

}  // namespace mrc::api
