#include "queues/send_queue.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

namespace mrc::transport {
namespace {

SgeList list_in(const ibv_send_wr& request) {
  return {request.sg_list, static_cast<size_t>(request.num_sge)};
}

ibv_wc_opcode completion_opcode(wire::Operation operation) {
  constexpr std::array kByOperation{IBV_WC_RDMA_WRITE, IBV_WC_SEND, IBV_WC_RDMA_READ,
                                    IBV_WC_COMP_SWAP, IBV_WC_FETCH_ADD};
  return kByOperation[static_cast<size_t>(operation)];
}

}  // namespace

SendQueue::SendQueue(const ibv_qp_cap& limits, bool signal_all, CompletionQueue& completions,
                     uint32_t qpn)
    : MessageQueue(limits.max_send_wr, limits.max_send_sge, limits.max_inline_data),
      depth_(limits.max_send_wr),
      qpn_(qpn),
      common_flags_(signal_all ? IBV_SEND_SIGNALED : 0),
      completions_(completions) {}

SendQueue::Checked SendQueue::check(const ibv_send_wr& request) const {
  if (awaits_response(request.opcode)) return check_read(request);
  if (!has_one_element(request) || request.sg_list == nullptr || max_elements() == 0)
    return check_list(request);
  const uint32_t length = request.sg_list->length;
  return {length <= wire::kMaxMessageSize ? 0 : EINVAL, length};
}

[[gnu::noinline]] SendQueue::Checked SendQueue::check_list(const ibv_send_wr& request) const {
  const bool is_inline = (request.send_flags & IBV_SEND_INLINE) != 0;
  // Inline data is copied during the post, so one element is allowed even if max_send_sge is 0.
  if (static_cast<uint32_t>(request.num_sge) > max_elements() &&
      !(is_inline && request.num_sge == 1))
    return {EINVAL};
  if (request.sg_list == nullptr && request.num_sge > 0) return {EINVAL};
  const uint64_t length = length_of(list_in(request));
  if (length > (is_inline ? max_inline() : wire::kMaxMessageSize)) return {EINVAL};
  return {0, static_cast<uint32_t>(length)};
}

[[gnu::noinline]] SendQueue::Checked SendQueue::check_read(const ibv_send_wr& request) const {
  if ((request.send_flags & IBV_SEND_INLINE) != 0) return {EINVAL};
  return {check_list(request).error,
          request.opcode == IBV_WR_RDMA_READ ? 0 : uint32_t{sizeof(wire::AtomicOperands)}};
}

Message& SendQueue::store_as_write(const ibv_send_wr& request, uint32_t length,
                                   PacketNumber packets) {
  constexpr unsigned kKeptFlags = IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_INLINE;
  Message& message = append(length, packets);
  slots_.take_before(end());
  message.id = request.wr_id;
  message.remote_address = request.wr.rdma.remote_addr;
  message.remote_key = request.wr.rdma.rkey;
  message.number = 0;
  message.element_count = 1;
  message.flags = (request.send_flags & kKeptFlags) | common_flags_;
  return message;
}

void SendQueue::post(const ibv_send_wr& request, uint32_t length, PacketNumber packets) {
  Message& message = store_as_write(request, length, packets);
  if (request.opcode != IBV_WR_RDMA_WRITE) store_operation(request, message);
  if (!has_one_element(request)) return store_list(request, message);
  message.only_element = *request.sg_list;
}

[[gnu::noinline]] void SendQueue::store_operation(const ibv_send_wr& request, Message& message) {
  using wire::Operation;
  const ibv_wr_opcode opcode = request.opcode;
  if (!awaits_response(opcode)) {
    message.number = ++receives_taken_;
    message.immediate = request.imm_data;
    message.flags |= (request.send_flags & IBV_SEND_SOLICITED) |
                     (opcode != IBV_WR_SEND ? Message::kImmediate : 0);
    if (opcode == IBV_WR_RDMA_WRITE_WITH_IMM) return;
    message.flags |= Message::flags_for(Operation::kSend);
    message.remote_address = message.remote_key = 0;
    return;
  }
  message.number = ++reads_posted_;
  message.response_length = static_cast<uint32_t>(length_of(list_in(request)));
  const bool swaps = opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
  message.flags |= Message::flags_for(opcode == IBV_WR_RDMA_READ ? Operation::kRead
                                      : swaps                    ? Operation::kCompareSwap
                                                                 : Operation::kFetchAdd);
  if (opcode == IBV_WR_RDMA_READ) return;
  const auto& atomic = request.wr.atomic;
  message.remote_address = atomic.remote_addr;
  message.remote_key = atomic.rkey;
  newest_operands().swap_or_add.set(swaps ? atomic.swap : atomic.compare_add);
  newest_operands().compare.set(swaps ? atomic.compare_add : 0);
}

[[gnu::noinline]] void SendQueue::store_list(const ibv_send_wr& request, Message& message) {
  const SgeList list = list_in(request);
  message.element_count = message.is_inline() ? 0 : list.size();
  if (!message.is_inline()) {
    if (!list.empty()) std::copy(list.begin(), list.end(), newest_list());
    return;
  }
  uint8_t* next = newest_inline_data();
  for (const ibv_sge& element : list) {
    if (element.length > 0)
      std::memcpy(next, reinterpret_cast<const void*>(element.addr), element.length);
    next += element.length;
  }
}

[[gnu::noinline]] bool SendQueue::complete_oldest(ibv_wc_status status) {
  const uint64_t index = oldest();
  const Message& message = (*this)[index];
  forget_before(index + 1);
  if (!message.is_signalled() && status == IBV_WC_SUCCESS) return true;
  ibv_wc completion{};
  completion.wr_id = message.id;
  completion.status = status;
  completion.opcode = completion_opcode(message.operation());
  if (status == IBV_WC_SUCCESS)
    completion.byte_len = message.awaits_response() ? message.response_length : message.length;
  completion.qp_num = qpn_;
  return completions_.push(completion, slots_, index);
}

bool SendQueue::complete_before(uint64_t limit, PacketNumber end, uint32_t& immediates) {
  const Message* const messages = slots().data();
  const size_t mask = slots().size() - 1;
  uint64_t index = oldest();
  for (; index < limit && messages[index & mask].end_packet <= end; ++index) {
    const Message& message = messages[index & mask];
    if (!message.has_immediate() && !message.is_signalled()) [[likely]]
      continue;
    immediates += message.is_write_with_immediate() ? 1 : 0;
    forget_before(index);
    if (!complete_oldest(IBV_WC_SUCCESS)) return false;
  }
  forget_before(index);
  return true;
}

void SendQueue::flush() {
  while (!empty()) complete_oldest(IBV_WC_WR_FLUSH_ERR);
}

void SendQueue::reset() {
  completions_.forget(slots_);
  slots_.reset();
  clear();
  receives_taken_ = reads_posted_ = 0;
}

}  // namespace mrc::transport
