#include "link/outbox.hpp"

#include <algorithm>

namespace mrc::transport {

Outbox::~Outbox() {
  pool_.release(std::span(stock_).first(stock_size_));
  for (QueueIndex queue = 0; queue <= kLoopback; ++queue) pool_.release(waiting(queue));
}

bool Outbox::restock() {
  if (!pool_.allocate(stock_)) {
    ++counters_.frame_pool_empty;
    return false;
  }
  stock_size_ = stock_.size();
  return true;
}

void Outbox::keep_rest(QueueIndex queue, size_t count) {
  const std::span<wire::Frame> left = waiting(queue).subspan(count);
  if (count > 0) std::copy(left.begin(), left.end(), queues_[queue].frames.begin());
  queues_[queue].size = left.size();
  open_.erase(queue);
}

void Outbox::set_link(QueueIndex queue, bool up) {
  up_.set(queue, up);
  taken(queue, 0);
}

}  // namespace mrc::transport
