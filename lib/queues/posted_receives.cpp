#include "queues/posted_receives.hpp"

#include <algorithm>
#include <cerrno>
#include <numeric>
#include <utility>

namespace mrc::transport {

PostedReceives::PostedReceives(const Limits& limits, DomainId domain,
                               std::function<void()> on_limit)
    : max_elements_(limits.max_elements),
      kept_elements_(limits.takes_data ? limits.max_elements : 0),
      domain_(domain),
      on_limit_(std::move(on_limit)),
      entries_(limits.depth),
      lists_(size_t{limits.depth} * kept_elements_),
      free_(limits.depth),
      undrawn_(limits.depth) {
  std::iota(free_.rbegin(), free_.rend(), Slot{0});
}

int PostedReceives::post(const ibv_recv_wr& request) {
  if (!accepts_list_of(request)) return EINVAL;
  if (free_.empty()) return ENOMEM;
  const Slot slot = free_.back();
  free_.pop_back();
  // A program that expects only immediates need not give a list.
  const uint32_t kept =
      request.sg_list != nullptr ? std::min<uint32_t>(request.num_sge, kept_elements_) : 0;
  entries_[slot] = {request.wr_id, kept};
  std::copy_n(request.sg_list, kept, lists_.data() + size_t{slot} * kept_elements_);
  undrawn_.push(slot);
  return 0;
}

PostedReceives::Slot PostedReceives::draw() {
  const Slot slot = undrawn_.pop();
  if (undrawn_.size() < limit_) [[unlikely]] {
    limit_ = 0;
    on_limit_();
  }
  return slot;
}

}  // namespace mrc::transport
