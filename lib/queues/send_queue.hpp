// The send queue of a QP: the work requests that have been posted and have not completed.
//
// Requests are indexed from 0 in posting order, and get their packet numbers when they are posted.
// The queue copies gather lists and inline data. All other payload stays in the program's buffers.
#pragma once

#include <span>
#include <vector>

#include "queues/completion_queue.hpp"

namespace mrc::transport {

// Numbers a QP's packets from 0, and never wraps. A packet's PSN is the QP's first PSN plus this
// number, modulo 2^24.
using PacketNumber = int64_t;

struct SendRequest {
  // This is the program's wr_id.
  uint64_t id;
  uint64_t remote_address;
  PacketNumber first_packet;
  // This is one past the number of the request's last packet.
  PacketNumber end_packet;
  uint32_t remote_key;
  uint32_t length;
  // The immediate is in network byte order.
  uint32_t immediate;
  // This is the RQMSN (receive queue message sequence number) that the packets carry. It numbers
  // the QP's writes with immediate from 1, and wraps. Other requests have 0.
  uint16_t receive_msn;
  // This is 0 for an inline request.
  uint8_t gather_count;
  bool has_immediate;
  bool is_inline;
  bool signalled;
  bool solicited;
};

class SendQueue : NonMovable {
 public:
  SendQueue(const ibv_qp_cap& limits, bool signal_all, CompletionQueue& completions, uint32_t qpn);
  ~SendQueue() { completions_.forget(slots_); }

  // Returns 0 if the request is valid, or else an errno value. This checks `num_sge` and that
  // `sg_list` is not null, so call it before any other code reads the list. The lkeys are checked
  // only when packets are built.
  int check(const ibv_send_wr& request) const;
  // The request must have passed check(), and the queue must have room. `path_mtu` is in bytes, and
  // a power of two. A write of zero bytes takes one packet.
  void post(const ibv_send_wr& request, uint32_t path_mtu);

  // A completed request keeps its slot until its own completion or a later one is polled, so even
  // an empty() queue may have no room.
  uint64_t room() const { return depth_ - slots_.in_use(); }
  bool empty() const { return oldest_ == slots_.posted(); }
  // The requests that have not completed have the indexes from oldest() up to, but not including,
  // end(). end_packet() is the number that the next request's first packet will get.
  uint64_t oldest() const { return oldest_; }
  uint64_t end() const { return slots_.posted(); }
  PacketNumber end_packet() const { return end_packet_; }

  // These three functions take the index of a request that has not completed.
  const SendRequest& operator[](uint64_t index) const { return requests_[index & mask_]; }
  std::span<const ibv_sge> gather_list(uint64_t index) const {
    return {gather_lists_.data() + (index & mask_) * max_gather_, (*this)[index].gather_count};
  }
  const uint8_t* inline_data(uint64_t index) const {
    return inline_data_.data() + (index & mask_) * max_inline_;
  }

  // Completes the oldest request, which must exist. An unsignalled request that succeeded adds
  // nothing to the CQ. Returns false if the CQ overran.
  bool complete_oldest(ibv_wc_status status);
  // Completes all requests with IBV_WC_WR_FLUSH_ERR.
  void flush();
  // Discards all requests without completing them, and removes their completions from the CQ.
  void reset();

 private:
  // Copies the request's inline data, or else its gather list.
  void store_data(const ibv_send_wr& request, size_t slot);

  uint32_t depth_;
  uint32_t max_gather_;
  uint32_t max_inline_;
  uint32_t qpn_;
  bool signal_all_;
  uint16_t immediates_posted_ = 0;
  CompletionQueue& completions_;
  QueueSlots slots_;
  uint64_t oldest_ = 0;
  PacketNumber end_packet_ = 0;
  std::vector<SendRequest> requests_;
  size_t mask_;
  std::vector<ibv_sge> gather_lists_;
  std::vector<uint8_t> inline_data_;
};

}  // namespace mrc::transport
