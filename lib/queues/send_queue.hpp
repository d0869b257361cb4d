// The send queue of a QP: the work requests that have been posted and have not completed.
//
// Requests are indexed from 0 in posting order, and get their packet numbers when they are posted.
// The queue copies gather lists and inline data. All other payload stays in the program's buffers.
#pragma once

#include <span>
#include <vector>

#include "queues/completion_queue.hpp"

namespace mrc::transport {

// Counts a QP's packets from 0. The PSN is derived from this number, which itself never wraps.
using PacketNumber = int64_t;

struct SendRequest {
  uint64_t id;
  uint64_t remote_address;
  PacketNumber first_packet;
  // This is one past the number of the request's last packet.
  PacketNumber end_packet;
  uint32_t remote_key;
  uint32_t length;
  // The immediate is in network byte order.
  uint32_t immediate;
  // This message sequence number counts the requests that have an immediate. Other requests have 0.
  uint16_t receive_msn;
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

  // Returns 0 if the request is valid, or else an errno value. Call this before any other code
  // reads the request's sg_list.
  int check(const ibv_send_wr& request) const;
  // The request must have passed check(), and the queue must have room.
  void post(const ibv_send_wr& request, uint32_t path_mtu);

  uint64_t room() const { return depth_ - slots_.in_use(); }
  bool empty() const { return oldest_ == slots_.posted(); }
  uint64_t oldest() const { return oldest_; }
  uint64_t end() const { return slots_.posted(); }
  PacketNumber end_packet() const { return end_packet_; }

  const SendRequest& operator[](uint64_t index) const { return requests_[index & mask_]; }
  std::span<const ibv_sge> gather_list(uint64_t index) const {
    return {gather_lists_.data() + (index & mask_) * max_gather_, (*this)[index].gather_count};
  }
  const uint8_t* inline_data(uint64_t index) const {
    return inline_data_.data() + (index & mask_) * max_inline_;
  }

  // Completes the oldest request. Returns false if the CQ overran.
  bool complete_oldest(ibv_wc_status status);
  void flush();
  // Discards all requests without completing them, and removes their completions from the CQ.
  void reset();

 private:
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
