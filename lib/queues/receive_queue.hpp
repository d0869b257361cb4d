// The receive queue of a QP, whose requests are its own or those of a shared receive queue (SRQ).
//
// Messages take receives in the order in which they were sent, but their packets arrive in any
// order. A packet of a later message therefore claims a receive for each earlier message too.
#pragma once

#include <optional>

#include "queues/completion_queue.hpp"
#include "queues/posted_receives.hpp"

namespace mrc::transport {

// What a SEND or a write with immediate contributes to the completion of its receive.
struct ReceivedMessage {
  // The immediate is in network byte order.
  uint32_t immediate;
  // This is the length of the whole message, in bytes.
  uint32_t length;
  bool has_immediate;
  bool is_write;
  bool solicited;
};

// These two causes end a QP of either type.
constexpr const char* kBadReceiveList =
    "a receive's scatter element is outside the region that its lkey names, or that region lacks "
    "IBV_ACCESS_LOCAL_WRITE";
constexpr const char* kReceiveCqOverrun =
    "the QP's receive CQ overran; poll the CQ more often or make it larger";

class ReceiveQueue : NonMovable {
 public:
  // A QP may claim at most this many receives of an SRQ.
  static constexpr size_t kMostSharedClaims = 256;

  enum class Claim : uint8_t {
    kGranted,
    kNotPosted,
    // The SRQ has the receives, but other QPs may need them before the earlier messages arrive.
    kTooFarAhead,
  };

  // If `shared` is not null, it must outlive the queue, and `limits` and `domain` are ignored.
  ReceiveQueue(const PostedReceives::Limits& limits, DomainId domain, PostedReceives* shared,
               CompletionQueue& completions, uint32_t qpn);
  ~ReceiveQueue() { reset(); }

  uint32_t qpn() const { return qpn_; }
  // Returns how many receives the next messages could take.
  size_t size() const { return claimed_.size() + posted_.undrawn(); }
  bool empty() const { return size() == 0; }

  // Returns 0, ENOMEM if the queue is full, or EINVAL for too many scatter elements or if the
  // receives come from an SRQ.
  int post(const ibv_recv_wr& request);

  // Claims the receive of the message that is `ahead` messages after the oldest incomplete one.
  Claim claim(size_t ahead);
  // Returns the scatter list of a receive that has been claimed, and the domain of its regions.
  SgeList list(size_t ahead) const { return posted_.list_of(claimed_[ahead]); }
  DomainId domain() const { return posted_.domain(); }
  // Joins the SRQ's starved() queues. Does nothing for a queue of the QP's own.
  void await_receive();

  // Completes the oldest receive, which must exist. `flags` are further IBV_WC_* flags. Returns
  // false if the CQ overran.
  bool deliver(const ReceivedMessage& message, uint32_t source_qpn, unsigned flags = 0);
  // Completes the oldest receive with an error, if it has been claimed.
  void fail_oldest(ibv_wc_status status);
  // Completes with IBV_WC_WR_FLUSH_ERR all of the QP's own receives, or those that it has claimed.
  void flush();
  // Discards the QP's own receives without completing them, or gives those that it has claimed back
  // to the SRQ. Also removes its completions from the CQ.
  void reset();

 private:
  bool complete_oldest(ibv_wc completion, bool solicited);

  std::optional<PostedReceives> own_;
  PostedReceives& posted_;
  Ring<PostedReceives::Slot> claimed_;
  QueueLink<ReceiveQueue> starved_link_;
  uint32_t depth_;
  uint32_t qpn_;
  CompletionQueue& completions_;
  // An own receive counts here from its post until its completion is polled. An SRQ's receive is
  // free as soon as it completes.
  QueueSlots slots_;
  uint64_t completed_ = 0;
};

}  // namespace mrc::transport
