#include "queues/send_queue.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <span>

#include "wire/transport_headers.hpp"

namespace mrc::transport {
namespace {

uint64_t length_of(const ibv_send_wr& request) {
  uint64_t length = 0;
  for (int i = 0; i < request.num_sge; ++i) length += request.sg_list[i].length;
  return length;
}

}  // namespace

SendQueue::SendQueue(const ibv_qp_cap& limits, bool signal_all, CompletionQueue& completions,
                     uint32_t qpn)
    : depth_(limits.max_send_wr),
      max_gather_(limits.max_send_sge),
      max_inline_(limits.max_inline_data),
      qpn_(qpn),
      signal_all_(signal_all),
      completions_(completions),
      requests_(std::bit_ceil(depth_)),
      mask_(requests_.size() - 1),
      gather_lists_(requests_.size() * max_gather_),
      inline_data_(requests_.size() * max_inline_) {}

int SendQueue::check(const ibv_send_wr& request) const {
  if (request.opcode != IBV_WR_RDMA_WRITE && request.opcode != IBV_WR_RDMA_WRITE_WITH_IMM)
    return EOPNOTSUPP;
  const bool is_inline = (request.send_flags & IBV_SEND_INLINE) != 0;
  // Inline data is copied during the post, so one element is allowed even if max_send_sge is 0.
  const uint32_t most_pieces = is_inline ? std::max(max_gather_, 1U) : max_gather_;
  if (static_cast<uint32_t>(request.num_sge) > most_pieces) return EINVAL;
  if (request.num_sge > 0 && request.sg_list == nullptr) return EINVAL;
  if (length_of(request) > (is_inline ? max_inline_ : wire::kMaxMessageSize)) return EINVAL;
  return 0;
}

void SendQueue::post(const ibv_send_wr& request, uint32_t path_mtu) {
  const bool has_immediate = request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  const bool is_inline = (request.send_flags & IBV_SEND_INLINE) != 0;
  const uint64_t length = length_of(request);
  const PacketNumber first_packet = end_packet_;
  end_packet_ +=
      length == 0 ? 1 : static_cast<int64_t>((length - 1) >> std::countr_zero(path_mtu)) + 1;
  const size_t slot = slots_.take() & mask_;
  requests_[slot] = {
      .id = request.wr_id,
      .remote_address = request.wr.rdma.remote_addr,
      .first_packet = first_packet,
      .end_packet = end_packet_,
      .remote_key = request.wr.rdma.rkey,
      .length = static_cast<uint32_t>(length),
      .immediate = request.imm_data,
      .receive_msn = has_immediate ? ++immediates_posted_ : uint16_t{0},
      .gather_count = static_cast<uint8_t>(is_inline ? 0 : request.num_sge),
      .has_immediate = has_immediate,
      .is_inline = is_inline,
      .signalled = signal_all_ || (request.send_flags & IBV_SEND_SIGNALED) != 0,
      .solicited = has_immediate && (request.send_flags & IBV_SEND_SOLICITED) != 0,
  };
  store_data(request, slot);
}

void SendQueue::store_data(const ibv_send_wr& request, size_t slot) {
  const std::span pieces(request.sg_list, static_cast<size_t>(request.num_sge));
  if (!requests_[slot].is_inline) {
    ibv_sge* next = gather_lists_.data() + slot * max_gather_;
    for (const ibv_sge& piece : pieces) *next++ = piece;
    return;
  }
  uint8_t* next = inline_data_.data() + slot * max_inline_;
  for (const ibv_sge& piece : pieces) {
    if (piece.length > 0)
      std::memcpy(next, reinterpret_cast<const void*>(piece.addr), piece.length);
    next += piece.length;
  }
}

bool SendQueue::complete_oldest(ibv_wc_status status) {
  const uint64_t index = oldest_++;
  const SendRequest& request = (*this)[index];
  if (!request.signalled && status == IBV_WC_SUCCESS) return true;
  ibv_wc completion{};
  completion.wr_id = request.id;
  completion.status = status;
  completion.opcode = IBV_WC_RDMA_WRITE;
  completion.byte_len = status == IBV_WC_SUCCESS ? request.length : 0;
  completion.qp_num = qpn_;
  return completions_.push(completion, slots_, index);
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
