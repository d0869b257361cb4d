// An rdma_event_channel's descriptor, with the events that wait for the program. The descriptor is
// readable exactly while an event is queued.
#pragma once

// The kernel's header defines in6_addr in its own way unless the C library's comes first.
#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>

#include <deque>
#include <optional>
#include <set>
#include <thread>

#include "objects/event_descriptor.hpp"

namespace mrc::cm {

// This is the number by which librdmacm names an id.
using Handle = uint32_t;

// These have the values of librdmacm's rdma_cm_event_type.
enum class EventType : uint32_t {
  kAddressResolved = 0,
  kAddressError = 1,
  kRouteResolved = 2,
  kConnectRequest = 4,
  kConnectResponse = 5,
  kUnreachable = 7,
  kRejected = 8,
  kEstablished = 9,
  kDisconnected = 10,
  kTimewaitExit = 15,
};

struct Event {
  // The event counts towards this id, which is the listener if the event is a request.
  Handle owner;
  rdma_ucm_event_resp record;
};

// The caller holds the manager's lock, except to wait on descriptor().
class Channel : NonMovable {
 public:
  const api::EventDescriptor& descriptor() const { return descriptor_; }
  // Returns whether the channel was opened before this process was forked from its parent.
  bool is_inherited() const { return generation_ != ForkLock::generation(); }
  std::set<Handle>& ids() { return ids_; }
  // Returns whether a thread other than the caller took the latest event.
  bool has_other_reader() const { return reader_ && reader_ != std::this_thread::get_id(); }

  void push(const Event& event);
  std::optional<Event> pop();
  // Removes and returns the events that count towards `id`, or that announce it.
  std::deque<Event> withdraw(Handle id);

 private:
  api::EventDescriptor descriptor_;
  unsigned generation_ = ForkLock::generation();
  std::set<Handle> ids_;
  std::deque<Event> events_;
  std::optional<std::thread::id> reader_;
};

}  // namespace mrc::cm
