// The part of QueuePair that takes work requests.
#include <cerrno>

#include "transport/queue_pair.hpp"

namespace mrc::transport {

SendQueue::Checked QueuePair::check(const ibv_send_wr& request) const {
  if (request.opcode != IBV_WR_RDMA_WRITE || !requester_) return check_other(request);
  return sends_.check(request);
}

[[gnu::noinline]] SendQueue::Checked QueuePair::check_other(const ibv_send_wr& request) const {
  // An operation that an RC QP could do is merely wrong for a UD QP.
  if (!setup_.supports(request.opcode)) {
    const bool is_known = static_cast<uint32_t>(request.opcode) <= IBV_WR_ATOMIC_FETCH_AND_ADD;
    return {setup_.type == IBV_QPT_UD && is_known ? EINVAL : EOPNOTSUPP};
  }
  if (setup_.type == IBV_QPT_UD &&
      (request.wr.ud.ah == nullptr || request.wr.ud.ah->context != setup_.context))
    return {EINVAL};
  if (request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM && requester_ &&
      attributes_.mrc.wimm.max_wimm == 0)
    return {EINVAL};
  return sends_.check(request);
}

[[gnu::noinline]] void QueuePair::prepare_for_read(ibv_wr_opcode opcode) {
  if (opcode != IBV_WR_RDMA_READ) sends_.prepare_for_atomics();
  if (requester_) requester_->prepare_for_reads();
}

[[gnu::noinline]] int QueuePair::post_list_without_requester(const ibv_send_wr*& next) {
  for (; next != nullptr; next = next->next) {
    if (const int error = post_all({next, 1}, kLongAgo); error != 0) return error;
  }
  return 0;
}

template <bool kIsSimpleWrite>
int QueuePair::post_one(const ibv_send_wr& request, Requester& requester, Instant now) {
  const auto [error, length] =
      kIsSimpleWrite ? SendQueue::Checked{0, request.sg_list->length} : check(request);
  if (error != 0) return error;
  if (sends_.room() == 0) return ENOMEM;
  if (!kIsSimpleWrite && awaits_response(request.opcode)) prepare_for_read(request.opcode);
  StreamSender& stream = requester.stream();
  const PacketNumber packets = SendQueue::packets_for(length, stream.parameters().path_mtu);
  stream.prepare_for(packets);
  if (kIsSimpleWrite) {
    sends_.post_simple_write(request, packets);
  } else {
    sends_.post(request, length, packets);
  }
  requester.on_posted(now);
  return 0;
}

[[gnu::flatten]] int QueuePair::post_list(const ibv_send_wr*& next, Instant now) {
  Requester* const requester = requester_.get();
  if (requester == nullptr) return post_list_without_requester(next);
  for (const ibv_send_wr* request = next; request != nullptr; next = request = request->next) {
    const int error = sends_.is_simple_write(*request) ? post_one<true>(*request, *requester, now)
                                                       : post_one<false>(*request, *requester, now);
    if (error != 0) return error;
  }
  return 0;
}

[[gnu::flatten]] int QueuePair::post_all(std::span<const ibv_send_wr> requests, Instant now) {
  if (state() != IBV_QPS_RTS && state() != IBV_QPS_ERR) return EINVAL;
  const uint32_t path_mtu = attributes_.path_mtu();
  PacketNumber packets = 0;
  for (const ibv_send_wr& request : requests) {
    const auto [error, length] = check(request);
    if (error != 0) return error;
    packets += SendQueue::packets_for(length, path_mtu);
    if (awaits_response(request.opcode)) prepare_for_read(request.opcode);
  }
  if (requests.size() > sends_.room()) return ENOMEM;

  if (requester_) requester_->stream().prepare_for(packets);
  for (const ibv_send_wr& request : requests) {
    const uint32_t length = sends_.check(request).length;
    sends_.post(request, length, SendQueue::packets_for(length, path_mtu));
    if (datagram_sender_) datagram_sender_->on_posted(request, attributes_.verbs.qkey);
  }
  if (state() == IBV_QPS_ERR) sends_.flush();
  if (requester_ && !requests.empty()) requester_->on_posted(now);
  return 0;
}

int QueuePair::post_receive(const ibv_recv_wr& request, Instant now) {
  if (state() == IBV_QPS_RESET) return EINVAL;
  const int result = receives_.post(request);
  if (state() == IBV_QPS_ERR) receives_.flush();
  on_receive_posted(now);
  return result;
}

void QueuePair::on_receive_posted(Instant now) {
  if (state() == IBV_QPS_ERR || !waiting_for_receive()) return;
  responder_->resume(now);
  check_for_failure();
}

}  // namespace mrc::transport
