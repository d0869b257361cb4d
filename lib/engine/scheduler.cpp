#include "engine/scheduler.hpp"

#include <algorithm>
#include <utility>

namespace mrc::engine {
namespace {

// A QP is small if the messages that it is not done with are within both of these bounds.
constexpr uint64_t kMostSmallRequests = 8;
constexpr uint64_t kMostSmallBytes = 16 << 10;
// Small QPs lose their precedence while a peer has this many times its limit in flight.
constexpr uint64_t kOverload = 2;
// These bound Group::patience once it has run out. Each timely answer takes a 64th off it.
constexpr Duration kLeastPatience = 1ms;
constexpr Duration kMostPatience = 32ms;

bool is_small(const transport::QueuePair& qp) {
  uint64_t messages = 0;
  uint64_t bytes = 0;
  qp.each_stream([&](const transport::StreamSender& stream) {
    const transport::MessageQueue& queue = stream.queue();
    if ((messages += queue.end() - queue.oldest()) > kMostSmallRequests) return;
    for (uint64_t index = queue.oldest(); index != queue.end(); ++index)
      bytes += queue[index].length;
  });
  return messages <= kMostSmallRequests && bytes <= kMostSmallBytes;
}

uint32_t bytes_in_flight_of(const transport::QueuePair& qp) {
  uint32_t bytes = 0;
  qp.each_stream([&](const transport::StreamSender& stream) { bytes += stream.bytes_in_flight(); });
  return bytes;
}

// Returns the least value of `round_trip` among the QP's streams.
Duration least_of(const transport::QueuePair& qp,
                  Duration (transport::StreamSender::*round_trip)() const) {
  Duration least = Duration::max();
  qp.each_stream([&](const auto& stream) { least = std::min(least, (stream.*round_trip)()); });
  return least;
}

}  // namespace

// The limit relies on each turn ending with a request for an acknowledgement, unless the QP is
// alone. An outbox that holds less than a turn cuts turns short. Only the simulator has such an
// outbox, and it has no rings.
Scheduler::Scheduler(const transport::Settings& settings)
    : settings_(settings), limits_peers_(settings.send_burst >= kTurn) {}

void Scheduler::reserve() {
  if (!spare_group_.empty()) return;
  Groups source;
  spare_group_ = source.extract(source.try_emplace({}).first);
}

void Scheduler::Member::join(Scheduler& scheduler) {
  const wire::IpAddress peer =
      scheduler.limits_peers_ ? qp_.attributes().peer().address : wire::IpAddress{};
  auto place = scheduler.groups_.find(peer);
  if (place == scheduler.groups_.end()) {
    scheduler.spare_group_.key() = scheduler.spare_group_.mapped().peer = peer;
    place = scheduler.groups_.insert(std::move(scheduler.spare_group_)).position;
  }
  scheduler_ = &scheduler;
  group_ = &place->second;
  ++group_->members;
  scheduler.set_cap(*group_, qp_);
}

void Scheduler::Member::leave() {
  if (!has_joined()) return;
  Scheduler& scheduler = *std::exchange(scheduler_, nullptr);
  if (is_bulk_ && link_.is_queued()) --group_->waiting_count;
  link_.leave();
  group_->in_flight -= std::exchange(counted_, 0);
  in_flight_ = 0;
  last_turn_ = 0;
  is_bulk_ = is_late_ = is_unanswered_ = false;
  scheduler.review(*group_);
  if (--group_->members == 0) scheduler.groups_.erase(scheduler.groups_.find(group_->peer));
}

void Scheduler::Member::count_bytes() {
  const uint32_t in_flight = bytes_in_flight_of(qp_);
  if (in_flight < in_flight_) {
    if (group_->limit < group_->cap) scheduler_->raise_limit(*group_, qp_, in_flight_ - in_flight);
    is_late_ = false;
    group_->was_answered = true;
    group_->overdue_before = std::max(group_->overdue_before, last_turn_);
    if (!std::exchange(is_unanswered_, false)) group_->patience -= group_->patience / 64;
  }
  in_flight_ = in_flight;
  group_->in_flight -= counted_;
  counted_ = (is_bulk_ || is_late_) && !is_unanswered_ ? in_flight : 0;
  group_->in_flight += counted_;
}

[[gnu::flatten]] void Scheduler::Member::update() {
  if (!has_joined()) return;
  if (!link_.is_queued() && qp_.wants_to_send()) {
    is_bulk_ = !is_small(qp_) || group_->in_flight / kOverload > group_->limit;
    (is_bulk_ ? group_->waiting : scheduler_->small_).push(*this, link_);
    group_->waiting_count += is_bulk_ ? 1 : 0;
  }
  if (!is_bulk_ && !is_late_ && counted_ == 0) return;
  count_bytes();
  scheduler_->review(*group_);
}

// A fall in the bytes in flight shows an answer, unless the timer declares those bytes lost.
void Scheduler::Member::on_timer(Instant now) {
  if (!has_joined() || now < qp_.deadline() || bytes_in_flight_of(qp_) == 0) return;
  is_late_ = true;
  in_flight_ = 0;
  Group& group = *group_;
  if (std::exchange(group.was_answered, false)) group.quiet_since = now;
  if (last_turn_ >= group.overdue_before && now >= group.quiet_since + group.patience) {
    group.overdue_before = group.turns + 1;
    group.quiet_since = now;
    group.patience = std::clamp(2 * group.patience, kLeastPatience, kMostPatience);
  }
  is_unanswered_ |= last_turn_ < group.overdue_before;
}

// A QP that has all of the group's bytes in flight is limited only by its own window.
void Scheduler::review(Group& group) {
  const bool is_full = group.is_draining || group.in_flight >= group.limit;
  if (group.waiting.empty() || (is_full && group.in_flight > group.waiting.front().counted_)) {
    group.link.leave();
    group.turns_left = 0;
  } else if (!group.link.is_queued()) {
    bulk_.push(group, group.link);
  }
}

// The cap is the largest window that congestion control would give one QP, or the configured
// window if that is larger. No QP's own window would do: a QP that starts beside busy QPs measures
// their queue as part of the path.
void Scheduler::set_cap(Group& group, const transport::QueuePair& qp) const {
  const Duration rtt = least_of(qp, &transport::StreamSender::least_rtt);
  if (group.limit != 0 && rtt >= group.least_rtt) return;
  group.least_rtt = rtt;
  const congestion::CcSettings& congestion = settings_.congestion;
  const Duration round_trip = congestion.host_delay + (rtt == Duration::max() ? 0ns : rtt);
  const auto product = static_cast<uint64_t>(congestion.bytes_per_second * to_seconds(round_trip));
  const uint64_t bursts =
      uint64_t{congestion.least_cap_per_plane} * settings_.planes() * qp.attributes().path_mtu();
  group.cap =
      limits_peers_
          ? std::max<uint64_t>({product + product / 2, bursts, congestion.window.value_or(0)})
          : UINT64_MAX;
  group.limit = group.limit == 0 ? group.cap : std::min(group.limit, group.cap);
}

// A long round trip may mean a long path or a slow one. Only a long path takes more bytes without
// a queue, so the limit approaches a higher cap only while the round trip stays near its least.
[[gnu::noinline]] void Scheduler::raise_limit(Group& group, const transport::QueuePair& qp,
                                              uint32_t answered) const {
  const Duration rtt = least_of(qp, &transport::StreamSender::rtt);
  if (rtt / 2 < group.least_rtt + settings_.congestion.host_delay)
    group.limit = std::min(group.limit + answered, group.cap);
}

// If the first round trips were slow, as when the peer was asleep, the limit is too high, and the
// queue that it allows hides the true round trip. A drain shows it. Each drain idles the path for
// one round trip, so drains become ever rarer.
void Scheduler::drain_if_due(Group& group, uint32_t bytes_of_turn) {
  group.sent_at_limit += bytes_of_turn;
  if (group.sent_at_limit / group.drain_after < group.limit) return;
  group.drain_after *= 8;
  group.is_draining = true;
}

Scheduler::Member& Scheduler::next_bulk_qp() {
  Group& group = bulk_.front();
  if (group.turns_left == 0) group.turns_left = group.waiting_count;
  if (--group.turns_left == 0) group.link.leave();
  --group.waiting_count;
  return group.waiting.pop();
}

// A turn without a packet counts as one packet, so that blocked QPs cannot starve the other kind.
Scheduler::Turn Scheduler::give_turn(Instant now) {
  if (!small_.empty() && (small_lead_ < kTurn || bulk_.empty())) {
    Member& member = small_.pop();
    member.number_turn();
    const size_t packets = member.qp_.transmit(kTurn, false, now);
    small_lead_ = std::min(small_lead_ + std::max<size_t>(packets, 1), kTurn);
    return {member.owner_, packets};
  }
  Member& member = next_bulk_qp();
  Group& group = *member.group_;
  const bool is_alone = !any_ready() && group.waiting.empty() && group.in_flight == member.counted_;
  const size_t packets = member.qp_.transmit(kTurn, is_alone, now);
  small_lead_ -= std::min(small_lead_, std::max<size_t>(packets, 1));
  member.number_turn();
  const uint32_t before = member.counted_;
  set_cap(group, member.qp_);
  member.count_bytes();
  group.is_draining = false;
  if (group.in_flight >= group.limit && group.in_flight > member.counted_ &&
      member.counted_ > before)
    drain_if_due(group, member.counted_ - before);
  review(group);
  return {member.owner_, packets};
}

}  // namespace mrc::engine
