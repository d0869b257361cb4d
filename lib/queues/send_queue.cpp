#include "queues/send_queue.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <span>

#include "wire/transport_headers.hpp"

namespace mrc::transport {

SendQueue::SendQueue(const ibv_qp_cap& limits, bool signal_all, CompletionQueue& completions,
                     uint32_t qpn)
    : depth_(limits.max_send_wr),
      max_gather_(limits.max_send_sge),
      max_inline_(limits.max_inline_data),
      qpn_(qpn),
      common_flags_(signal_all ? IBV_SEND_SIGNALED : 0),
      completions_(completions),
      requests_(std::bit_ceil(depth_)),
      mask_(requests_.size() - 1),
      gather_lists_(max_gather_ > 1 ? requests_.size() * max_gather_ : 0),
      inline_data_(requests_.size() * max_inline_) {}

SendQueue::Checked SendQueue::check(const ibv_send_wr& request) const {
  if (request.opcode != IBV_WR_RDMA_WRITE && request.opcode != IBV_WR_RDMA_WRITE_WITH_IMM)
    return {EOPNOTSUPP};
  if (!has_one_element(request) || request.sg_list == nullptr || max_gather_ == 0)
    return check_list(request);
  const uint32_t length = request.sg_list->length;
  return {length <= wire::kMaxMessageSize ? 0 : EINVAL, length};
}

[[gnu::noinline]] SendQueue::Checked SendQueue::check_list(const ibv_send_wr& request) const {
  const bool is_inline = (request.send_flags & IBV_SEND_INLINE) != 0;
  // Inline data is copied during the post, so one element is allowed even if max_send_sge is 0.
  if (static_cast<uint32_t>(request.num_sge) > max_gather_ && !(is_inline && request.num_sge == 1))
    return {EINVAL};
  if (request.sg_list == nullptr && request.num_sge > 0) return {EINVAL};
  uint64_t length = 0;
  for (int i = 0; i < request.num_sge; ++i) length += request.sg_list[i].length;
  if (length > (is_inline ? max_inline_ : wire::kMaxMessageSize)) return {EINVAL};
  return {0, static_cast<uint32_t>(length)};
}

void SendQueue::post(const ibv_send_wr& request, uint32_t length, PacketNumber packets) {
  const size_t slot = slots_.take() & mask_;
  SendRequest& posted = requests_[slot];
  posted.id = request.wr_id;
  posted.remote_address = request.wr.rdma.remote_addr;
  posted.first_packet = end_packet_;
  posted.end_packet = end_packet_ += packets;
  posted.remote_key = request.wr.rdma.rkey;
  posted.length = length;
  posted.receive_msn = 0;
  posted.gather_count = 1;
  posted.flags = (request.send_flags & SendRequest::kPostedFlags) | common_flags_;
  if (request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
    posted.immediate = request.imm_data;
    posted.receive_msn = ++immediates_posted_;
    posted.flags |= SendRequest::kImmediate;
  }
  if (!has_one_element(request)) return store_list(request, slot);
  posted.only_element = *request.sg_list;
}

[[gnu::noinline]] void SendQueue::store_list(const ibv_send_wr& request, size_t slot) {
  const std::span pieces(request.sg_list, static_cast<size_t>(request.num_sge));
  SendRequest& posted = requests_[slot];
  posted.gather_count = posted.is_inline() ? 0 : pieces.size();
  if (!posted.is_inline()) {
    std::copy(pieces.begin(), pieces.end(),
              gather_lists_.data() + (pieces.empty() ? 0 : slot * max_gather_));
    return;
  }
  uint8_t* next = inline_data_.data() + slot * max_inline_;
  for (const ibv_sge& piece : pieces) {
    if (piece.length > 0)
      std::memcpy(next, reinterpret_cast<const void*>(piece.addr), piece.length);
    next += piece.length;
  }
}

[[gnu::noinline]] bool SendQueue::complete_oldest(ibv_wc_status status) {
  const uint64_t index = oldest_++;
  const SendRequest& request = (*this)[index];
  if (!request.is_signalled() && status == IBV_WC_SUCCESS) return true;
  ibv_wc completion{};
  completion.wr_id = request.id;
  completion.status = status;
  completion.opcode = IBV_WC_RDMA_WRITE;
  completion.byte_len = status == IBV_WC_SUCCESS ? request.length : 0;
  completion.qp_num = qpn_;
  return completions_.push(completion, slots_, index);
}

bool SendQueue::complete_before(uint64_t limit, PacketNumber end, uint32_t& immediates) {
  const SendRequest* const requests = requests_.data();
  const size_t mask = mask_;
  uint64_t index = oldest_;
  for (; index < limit && requests[index & mask].end_packet <= end; ++index) {
    const SendRequest& request = requests[index & mask];
    if (!request.has_immediate() && !request.is_signalled()) [[likely]]
      continue;
    immediates += request.has_immediate() ? 1 : 0;
    oldest_ = index;
    if (!complete_oldest(IBV_WC_SUCCESS)) return false;
  }
  oldest_ = index;
  return true;
}

void SendQueue::flush() {
  while (!empty()) complete_oldest(IBV_WC_WR_FLUSH_ERR);
}

void SendQueue::reset() {
  completions_.forget(slots_);
  slots_.reset();
  oldest_ = 0;
  end_packet_ = 0;
  immediates_posted_ = 0;
}

}  // namespace mrc::transport
