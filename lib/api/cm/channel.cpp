#include "api/cm/channel.hpp"

#include <algorithm>
#include <iterator>

namespace mrc::cm {

void Channel::push(const Event& event) {
  events_.push_back(event);
  descriptor_.set_readable(true);
}

std::optional<Event> Channel::pop() {
  if (events_.empty()) return std::nullopt;
  const Event event = events_.front();
  events_.pop_front();
  reader_ = std::this_thread::get_id();
  descriptor_.set_readable(!events_.empty());
  return event;
}

std::deque<Event> Channel::withdraw(Handle id) {
  const auto concerns = [id](const Event& event) {
    return event.owner == id || event.record.id == id;
  };
  std::deque<Event> withdrawn;
  std::ranges::copy_if(events_, std::back_inserter(withdrawn), concerns);
  if (std::erase_if(events_, concerns) > 0) descriptor_.set_readable(!events_.empty());
  return withdrawn;
}

}  // namespace mrc::cm
