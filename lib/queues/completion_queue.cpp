#include "queues/completion_queue.hpp"

#include <algorithm>
#include <utility>

namespace mrc::transport {

void CompletionQueue::append(const ibv_wc& completion, QueueSlots& slots, uint64_t index) {
  const uint64_t position = first_position_ + entries_.size();
  entries_.push({completion, &slots, index, std::exchange(slots.newest_completion_, position)});
}

// The entries that stay go once round the ring, and so get new positions and new links.
[[gnu::noinline]] bool CompletionQueue::compact() {
  if (std::exchange(forgotten_, 0) == 0) return false;
  const size_t count = entries_.size();
  for (size_t i = 0; i < count; ++i) {
    const Entry entry = entries_.pop();
    ++first_position_;
    if (entry.slots != nullptr) append(entry.completion, *entry.slots, entry.index);
  }
  return true;
}

bool CompletionQueue::push(const ibv_wc& completion, QueueSlots& slots, uint64_t index,
                           bool solicited) {
  const auto held = lock();
  if (overrun_ || (entries_.full() && !compact())) {
    if (!std::exchange(overrun_, true)) listener_(Event::kOverrun);
    return false;
  }
  append(completion, slots, index);
  const bool urgent = solicited || completion.status != IBV_WC_SUCCESS;
  if (armed_ == Armed::kForAny || (armed_ == Armed::kForSolicited && urgent)) {
    armed_ = Armed::kNo;
    listener_(Event::kNotification);
  }
  return true;
}

CompletionQueue::Polled CompletionQueue::take(std::span<ibv_wc> completions) {
  const auto held = lock();
  Polled polled{std::min(completions.size(), entries_.size() - forgotten_), overrun_,
                armed_ != Armed::kNo};
  for (ibv_wc& completion : completions.first(polled.count)) {
    for (; entries_.front().slots == nullptr; --forgotten_, ++first_position_) entries_.pop();
    const Entry entry = entries_.pop();
    ++first_position_;
    completion = entry.completion;
    entry.slots->free_through(entry.index);
    polled.drained_a_send_queue = entry.slots->in_use() == 0 &&
                                  (completion.opcode & IBV_WC_RECV) == 0 &&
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

void CompletionQueue::forget(QueueSlots& slots) {
  const auto held = lock();
  for (uint64_t position = std::exchange(slots.newest_completion_, 0); position >= first_position_;
       ++forgotten_) {
    Entry& entry = entries_[position - first_position_];
    entry.slots = nullptr;
    position = entry.previous;
  }
}

}  // namespace mrc::transport
