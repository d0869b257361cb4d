#pragma once

#include <span>
#include <vector>

#include "queues/completion_queue.hpp"

namespace mrc::transport {

// A QP's packets counted from 0. Unlike the PSN derived from it, this never wraps.
using PacketNumber = int64_t;

struct SendRequest {
  uint64_t id;
  uint64_t remote_address;
  PacketNumber first_packet;
  PacketNumber end_packet;  // one past its last
  uint32_t remote_key;
  uint32_t length;
  uint32_t immediate;    // network order
  uint16_t receive_msn;  // counts requests with immediates; 0 on others
  uint8_t gather_count;
  bool has_immediate;
  bool is_inline;
  bool signalled;
  bool solicited;
};

// The work requests that have been posted and not completed, indexed from 0 in posting order.
class SendQueue : NonMovable {
 public:
  SendQueue(const ibv_qp_cap& limits, bool signal_all, CompletionQueue& completions, uint32_t qpn);
  ~SendQueue() { completions_.forget(slots_); }

  // Returns 0 if the request is sound, else an errno value. Nothing else may read its list first.
  int check(const ibv_send_wr& request) const;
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

  // False if the CQ overran.
  bool complete_oldest(ibv_wc_status status);
  void flush();
  // Forgets everything, without completions.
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
