// The send queue of a QP: the work requests that have been posted and have not completed. The queue
// checks each request, stores it as a message, and adds its completion to the CQ.
#pragma once

#include "queues/completion_queue.hpp"
#include "queues/message_queue.hpp"

namespace mrc::transport {

// Returns whether a work request with this opcode is a READ or an atomic.
constexpr bool awaits_response(ibv_wr_opcode opcode) {
  return opcode >= IBV_WR_RDMA_READ && opcode <= IBV_WR_ATOMIC_FETCH_AND_ADD;
}

class SendQueue : public MessageQueue {
 public:
  SendQueue(const ibv_qp_cap& limits, bool signal_all, CompletionQueue& completions, uint32_t qpn);
  ~SendQueue() { completions_.forget(slots_); }

  // This is what check() finds. `error` is 0 if the request is valid, and `length` is the payload
  // of the request's own packets, in bytes.
  struct Checked {
    int error;
    uint32_t length;
  };
  // Takes a write, a SEND, a READ or an atomic. This checks `num_sge` and that `sg_list` is not
  // null, so call it before any other code reads the list. The lkeys are checked only when the
  // memory is used.
  Checked check(const ibv_send_wr& request) const;
  // Call this before an atomic is posted. It may throw std::bad_alloc.
  void prepare_for_atomics() { make_room_for_operands(); }
  // The request must have passed check(), and the queue must have room.
  void post(const ibv_send_wr& request, uint32_t length, PacketNumber packets);
  // Most requests are valid writes of one element, with no immediate and no inline data. Such a
  // request needs no check(), and has a shorter form of post().
  bool is_simple_write(const ibv_send_wr& request) const {
    return request.opcode == IBV_WR_RDMA_WRITE && has_one_element(request) &&
           request.sg_list != nullptr && max_elements() != 0 &&
           request.sg_list->length <= wire::kMaxMessageSize;
  }
  void post_simple_write(const ibv_send_wr& request, PacketNumber packets) {
    const ibv_sge element = *request.sg_list;
    store_as_write(request, element.length, packets).only_element = element;
  }

  // A completed request keeps its slot until its own completion or a later one is polled, so even
  // an empty() queue may have no room.
  uint64_t room() const { return depth_ - slots_.in_use(); }

  // Completes the oldest request, which must exist. An unsignalled request that succeeded adds
  // nothing to the CQ. Returns false if the CQ overran.
  bool complete_oldest(ibv_wc_status status);
  // Completes successfully the requests before `limit` whose packets all lie before `end`, and adds
  // to `immediates` the writes among them that have an immediate. Returns false if the CQ overran.
  bool complete_before(uint64_t limit, PacketNumber end, uint32_t& immediates);
  // Completes all requests with IBV_WC_WR_FLUSH_ERR.
  void flush();
  // Discards all requests without completing them, and removes their completions from the CQ.
  void reset();

 private:
  // These two functions take any request that has inline data, or not exactly one element.
  Checked check_list(const ibv_send_wr& request) const;
  void store_list(const ibv_send_wr& request, Message& message);
  Checked check_read(const ibv_send_wr& request) const;
  // Fills in the fields in which a request differs from a write without an immediate.
  Message& store_as_write(const ibv_send_wr& request, uint32_t length, PacketNumber packets);
  void store_operation(const ibv_send_wr& request, Message& message);
  static bool has_one_element(const ibv_send_wr& request) {
    return request.num_sge == 1 && (request.send_flags & IBV_SEND_INLINE) == 0;
  }

  uint32_t depth_;
  uint32_t qpn_;
  // Every request gets these flags.
  uint8_t common_flags_;
  // These two count the requests that take a receive, and those that await a response.
  uint16_t receives_taken_ = 0;
  uint16_t reads_posted_ = 0;
  CompletionQueue& completions_;
  QueueSlots slots_;
};

}  // namespace mrc::transport
