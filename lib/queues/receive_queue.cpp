#include "queues/receive_queue.hpp"

#include <cerrno>

namespace mrc::transport {

ReceiveQueue::ReceiveQueue(const PostedReceives::Limits& limits, DomainId domain,
                           PostedReceives* shared, CompletionQueue& completions, uint32_t qpn)
    : posted_(shared != nullptr ? *shared : own_.emplace(limits, domain)),
      claimed_(shared != nullptr ? kMostSharedClaims : limits.depth),
      depth_(limits.depth),
      qpn_(qpn),
      completions_(completions) {}

int ReceiveQueue::post(const ibv_recv_wr& request) {
  if (!own_ || !own_->accepts_list_of(request)) return EINVAL;
  if (slots_.in_use() >= depth_) return ENOMEM;
  slots_.take();
  return own_->post(request);
}

// A QP whose oldest message never arrives keeps its claims, so it must leave as many receives of an
// SRQ as it holds for later messages.
ReceiveQueue::Claim ReceiveQueue::claim(size_t ahead) {
  if (ahead < claimed_.size()) return Claim::kGranted;
  if (ahead >= size()) return Claim::kNotPosted;
  if (!own_ && (ahead >= kMostSharedClaims || ahead > size() - ahead - 1))
    return Claim::kTooFarAhead;
  while (claimed_.size() <= ahead) claimed_.push(posted_.draw());
  return Claim::kGranted;
}

void ReceiveQueue::await_receive() {
  if (!own_ && !starved_link_.is_queued()) posted_.starved().push(*this, starved_link_);
}

bool ReceiveQueue::deliver(const ReceivedMessage& message, uint32_t source_qpn, unsigned flags) {
  ibv_wc completion{};
  completion.opcode = message.is_write ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV;
  completion.byte_len = message.length;
  completion.imm_data = message.immediate;
  completion.src_qp = source_qpn;
  completion.wc_flags = flags | (message.has_immediate ? IBV_WC_WITH_IMM : 0);
  return complete_oldest(completion, message.solicited);
}

void ReceiveQueue::fail_oldest(ibv_wc_status status) {
  if (!claimed_.empty()) complete_oldest({.status = status, .opcode = IBV_WC_RECV}, false);
}

void ReceiveQueue::flush() {
  starved_link_.leave();
  while (own_ ? !empty() : !claimed_.empty())
    complete_oldest({.status = IBV_WC_WR_FLUSH_ERR, .opcode = IBV_WC_RECV_RDMA_WITH_IMM}, false);
}

void ReceiveQueue::reset() {
  starved_link_.leave();
  while (!claimed_.empty()) posted_.put_back(claimed_.pop());
  while (own_ && own_->undrawn() > 0) own_->release(own_->draw());
  completions_.forget(slots_);
  slots_.reset();
  completed_ = 0;
}

bool ReceiveQueue::complete_oldest(ibv_wc completion, bool solicited) {
  const PostedReceives::Slot slot = claimed_.empty() ? posted_.draw() : claimed_.pop();
  completion.wr_id = posted_.id_of(slot);
  completion.qp_num = qpn_;
  posted_.release(slot);
  return completions_.push(completion, slots_, completed_++, solicited);
}

}  // namespace mrc::transport
