#include "queues/completion_queue.hpp"

#include <algorithm>
#include <utility>

namespace mrc::transport {

bool CompletionQueue::push(const ibv_wc& completion, QueueSlots& slots, uint64_t index,
                           bool solicited) {
  const auto held = lock();
  if (overrun_ || entries_.full()) {
    if (!std::exchange(overrun_, true)) listener_(Event::kOverrun);
    return false;
  }
  entries_.push({completion, &slots, index});
  const bool urgent = solicited || completion.status != IBV_WC_SUCCESS;
  if (armed_ == Armed::kForAny || (armed_ == Armed::kForSolicited && urgent)) {
    armed_ = Armed::kNo;
    listener_(Event::kNotification);
  }
  return true;
}

CompletionQueue::Polled CompletionQueue::poll(std::span<ibv_wc> completions) {
  const auto held = lock();
  Polled polled{std::min(completions.size(), entries_.size()), overrun_, armed_ != Armed::kNo};
  for (ibv_wc& completion : completions.first(polled.count)) {
    const Entry entry = entries_.pop();
    completion = entry.completion;
    entry.slots->free_through(entry.index);
    polled.drained_a_send_queue = entry.slots->in_use() == 0 &&
                                  completion.opcode == IBV_WC_RDMA_WRITE &&
                                  completion.status == IBV_WC_SUCCESS;
  }
  return polled;
}

void CompletionQueue::arm(bool solicited_only) {
  const auto held = lock();
  armed_ = std::max(armed_, solicited_only ? Armed::kForSolicited : Armed::kForAny);
}

void CompletionQueue::notify() {
  const auto held = lock();
  if (std::exchange(armed_, Armed::kNo) != Armed::kNo) listener_(Event::kNotification);
}

void CompletionQueue::forget(const QueueSlots& slots) {
  const auto held = lock();
  entries_.erase_if([&](const Entry& entry) { return entry.slots == &slots; });
}

}  // namespace mrc::transport
