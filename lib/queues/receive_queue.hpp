// The receive queue of a QP. MRC has no SEND, so only an RDMA write with immediate consumes a
// posted receive request. Such a write has its own target address, and uses the request only for a
// completion, so the queue keeps each wr_id and no buffers.
#pragma once

#include <cerrno>

#include "queues/completion_queue.hpp"

namespace mrc::transport {

// What a write with immediate contributes to the receive completion.
struct Immediate {
  // The value is in network byte order.
  uint32_t value;
  // This is the length of the whole write, in bytes.
  uint32_t message_length;
  bool solicited;
};

class ReceiveQueue : NonMovable {
 public:
  ReceiveQueue(const ibv_qp_cap& limits, CompletionQueue& completions, uint32_t qpn)
      : depth_(limits.max_recv_wr),
        max_scatter_(limits.max_recv_sge),
        qpn_(qpn),
        completions_(completions),
        ids_(depth_) {}
  ~ReceiveQueue() { completions_.forget(slots_); }

  bool empty() const { return ids_.empty(); }
  // Returns how many requests are posted and have not completed.
  size_t size() const { return ids_.size(); }

  // Returns 0, EINVAL for more scatter elements than max_recv_sge, or ENOMEM if the queue is full.
  // The scatter list itself is never read.
  int post(const ibv_recv_wr& request) {
    if (static_cast<uint32_t>(request.num_sge) > max_scatter_) return EINVAL;
    if (slots_.in_use() >= depth_) return ENOMEM;
    slots_.take();
    ids_.push(request.wr_id);
    return 0;
  }

  // Completes the oldest receive request, which must exist. Returns false if the CQ overran.
  bool deliver(const Immediate& immediate, uint32_t source_qpn) {
    ibv_wc completion{};
    completion.byte_len = immediate.message_length;
    completion.imm_data = immediate.value;
    completion.src_qp = source_qpn;
    completion.wc_flags = IBV_WC_WITH_IMM;
    return complete_oldest(completion, immediate.solicited);
  }

  // Completes all receive requests with IBV_WC_WR_FLUSH_ERR.
  void flush() {
    ibv_wc completion{};
    completion.status = IBV_WC_WR_FLUSH_ERR;
    while (!empty()) complete_oldest(completion, false);
  }

  // Discards all receives without completing them, and removes their completions from the CQ.
  void reset() {
    completions_.forget(slots_);
    slots_.reset();
    ids_.clear();
  }

 private:
  bool complete_oldest(ibv_wc completion, bool solicited) {
    const uint64_t index = slots_.posted() - ids_.size();
    completion.wr_id = ids_.pop();
    completion.opcode = IBV_WC_RECV_RDMA_WITH_IMM;
    completion.qp_num = qpn_;
    return completions_.push(completion, slots_, index, solicited);
  }

  uint32_t depth_;
  uint32_t max_scatter_;
  uint32_t qpn_;
  CompletionQueue& completions_;
  QueueSlots slots_;
  // These are the wr_ids of the requests that have not completed. A completed request leaves `ids_`
  // at once, but counts in `slots_` until its completion is polled.
  Ring<uint64_t> ids_;
};

}  // namespace mrc::transport
