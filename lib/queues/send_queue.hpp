// The send queue of a QP: the work requests that have been posted and have not completed.
//
// Requests are indexed from 0 in posting order, and get their packet numbers when they are posted.
// The queue copies gather lists and inline data. All other payload stays in the program's buffers.
#pragma once

#include <bit>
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
  // A longer gather list lies outside this structure.
  ibv_sge only_element;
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
  // These are the flags in kPostedFlags, and kImmediate.
  uint8_t flags;

  static constexpr uint8_t kPostedFlags = IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE;
  static constexpr uint8_t kImmediate = 0x80;

  bool has_immediate() const { return (flags & kImmediate) != 0; }
  bool is_inline() const { return (flags & IBV_SEND_INLINE) != 0; }
  bool is_signalled() const { return (flags & IBV_SEND_SIGNALED) != 0; }
  bool is_solicited() const { return has_immediate() && (flags & IBV_SEND_SOLICITED) != 0; }
};

class SendQueue : NonMovable {
 public:
  SendQueue(const ibv_qp_cap& limits, bool signal_all, CompletionQueue& completions, uint32_t qpn);
  ~SendQueue() { completions_.forget(slots_); }

  // This is what check() finds. `error` is 0 if the request is valid, and `length` is in bytes.
  struct Checked {
    int error;
    uint32_t length;
  };
  // This checks `num_sge` and that `sg_list` is not null, so call it before any other code reads
  // the list. The lkeys are checked only when packets are built.
  Checked check(const ibv_send_wr& request) const;
  // `path_mtu` is in bytes, and a power of two. A write of zero bytes takes one packet.
  static PacketNumber packets_for(uint32_t length, uint32_t path_mtu) {
    return length <= path_mtu ? 1 : ((length - 1) >> std::countr_zero(path_mtu)) + 1;
  }
  // The request must have passed check(), and the queue must have room.
  void post(const ibv_send_wr& request, uint32_t length, PacketNumber packets);

  // A completed request keeps its slot until its own completion or a later one is polled, so even
  // an empty() queue may have no room.
  uint64_t room() const { return depth_ - slots_.in_use(); }
  bool empty() const { return oldest_ == slots_.posted(); }
  // The requests that have not completed have the indexes from oldest() up to, but not including,
  // end(). end_packet() is the number that the next request's first packet will get.
  uint64_t oldest() const { return oldest_; }
  uint64_t end() const { return slots_.posted(); }
  PacketNumber end_packet() const { return end_packet_; }

  // A request lies in the slot of its index modulo the number of slots, which is a power of two.
  std::span<const SendRequest> slots() const { return requests_; }
  // These three functions take the index of a request that has not completed.
  const SendRequest& operator[](uint64_t index) const { return requests_[index & mask_]; }
  std::span<const ibv_sge> gather_list(uint64_t index) const {
    const SendRequest& request = (*this)[index];
    if (request.gather_count <= 1) return {&request.only_element, request.gather_count};
    return {gather_lists_.data() + (index & mask_) * max_gather_, request.gather_count};
  }
  const uint8_t* inline_data(uint64_t index) const {
    return inline_data_.data() + (index & mask_) * max_inline_;
  }

  // Completes the oldest request, which must exist. An unsignalled request that succeeded adds
  // nothing to the CQ. Returns false if the CQ overran.
  bool complete_oldest(ibv_wc_status status);
  // Completes successfully the requests before `limit` whose packets all lie before `end`, and adds
  // to `immediates` those that have an immediate. Returns false if the CQ overran.
  bool complete_before(uint64_t limit, PacketNumber end, uint32_t& immediates);
  // Completes all requests with IBV_WC_WR_FLUSH_ERR.
  void flush();
  // Discards all requests without completing them, and removes their completions from the CQ.
  void reset();

 private:
  // These two functions take any request that has inline data, or not exactly one element.
  Checked check_list(const ibv_send_wr& request) const;
  void store_list(const ibv_send_wr& request, size_t slot);
  static bool has_one_element(const ibv_send_wr& request) {
    return request.num_sge == 1 && (request.send_flags & IBV_SEND_INLINE) == 0;
  }

  uint32_t depth_;
  uint32_t max_gather_;
  uint32_t max_inline_;
  uint32_t qpn_;
  // Every request gets these flags.
  uint8_t common_flags_;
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
