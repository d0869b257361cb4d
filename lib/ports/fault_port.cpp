#include "ports/fault_port.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>

namespace mrc::engine {
namespace {

constexpr uint32_t kMostOvertakers = 256;
constexpr Duration kRetryWhenFull = 20us;
// On the wire each frame also takes these bytes: the preamble, the FCS and the inter-frame gap.
constexpr uint32_t kWireOverhead = 24;

}  // namespace

void FaultEpoch::observe(std::span<const wire::Frame> frames, Instant now) {
  for (const wire::Frame& frame : frames) {
    if (start_.load() != kNever) return;
    wire::Packet packet;
    if (wire::parse(frame.bytes(), dialect_, packet) == wire::ParseResult::kOk &&
        wire::is_data(packet.bth->opcode)) {
      start_ = now;
    }
  }
}

FaultPort::FaultPort(Port& inner, wire::FramePool& pool, config::Faults faults, FaultEpoch& epoch,
                     uint64_t seed)
    : Port(inner.link()),
      inner_(inner),
      pool_(pool),
      faults_(std::move(faults)),
      only_loses_(faults_ == config::Faults{.loss = faults_.loss}),
      epoch_(epoch),
      random_(seed),
      queued_(faults_.queue),
      travelling_(faults_.frames_held()) {
  held_.reserve(kMostOvertakers + 1);
}

FaultPort::~FaultPort() {
  for (const Held& held : held_) discard(held.frame);
  while (!travelling_.empty()) discard(travelling_.pop().frame);
}

bool FaultPort::is_down(Instant now) const {
  return std::any_of(faults_.outages.begin(), faults_.outages.end(),
                     [&](const config::Outage& outage) { return epoch_.within(outage, now); });
}

size_t FaultPort::receive(std::span<wire::Frame> frames, Instant now) {
  if (!held_.empty() || !travelling_.empty()) {
    release_held(now);
    deliver_arrived(now);
    inner_.flush();
  }
  const size_t count = inner_.receive(frames, now);
  if (count == 0) return 0;
  epoch_.observe(frames.first(count), now);
  if (!is_down(now)) return count;
  pool_.release(frames.first(count));
  return 0;
}

size_t FaultPort::transmit(std::span<wire::Frame> frames, Instant now) {
  epoch_.observe(frames, now);
  if (is_down(now)) {
    pool_.release(frames);
    return frames.size();
  }
  if (only_loses_ && travelling_.empty() && frames.size() <= faults_.frames_held())
    return transmit_with_loss(frames, now);
  size_t taken = 0;
  // A frame is accepted only if there is room for a duplicate too, so that a full port causes
  // back-pressure and never loss.
  while (taken < frames.size() && travelling_.size() + held_.size() + 2 <= faults_.frames_held()) {
    impair(frames[taken++], now);
  }
  deliver_arrived(now);
  return taken;
}

size_t FaultPort::transmit_with_loss(std::span<wire::Frame> frames, Instant now) {
  size_t kept = 0;
  for (const wire::Frame& frame : frames) {
    if (random_.chance(faults_.loss)) {
      discard(frame);
    } else {
      frames[kept++] = frame;
    }
  }
  const std::span survivors = frames.first(kept);
  for (const wire::Frame& frame : survivors.subspan(inner_.transmit(survivors, now)))
    travelling_.push({frame, now + kRetryWhenFull});
  return frames.size();
}

void FaultPort::impair(wire::Frame frame, Instant now) {
  if (random_.chance(faults_.loss)) return discard(frame);
  if (wire::Frame duplicate{};
      random_.chance(faults_.duplicate) && pool_.allocate({&duplicate, 1})) {
    std::memcpy(duplicate.data, frame.data, frame.size);
    duplicate.size = frame.size;
    hold_or_launch(duplicate, now);
  }
  if (random_.chance(faults_.corrupt)) {
    // The Ethernet addresses are never corrupted, because on a real link the FCS would guard them.
    constexpr uint32_t kSpared = offsetof(wire::EthernetHeader, ether_type);
    frame.data[kSpared + random_.below(frame.size - kSpared)] ^= 1U << random_.below(8);
  }
  hold_or_launch(frame, now);
}

void FaultPort::hold_or_launch(const wire::Frame& frame, Instant now) {
  ++count_;
  if (random_.chance(faults_.reorder)) {
    held_.push_back({frame, count_ + 1 + random_.below(kMostOvertakers), now + kLongestHold});
  } else {
    launch(frame, now);
  }
  release_held(now);
}

void FaultPort::release_held(Instant now) {
  std::erase_if(held_, [&](const Held& held) {
    const bool due = count_ >= held.until_count || now >= held.until;
    if (due) launch(held.frame, now);
    return due;
  });
}

void FaultPort::launch(const wire::Frame& frame, Instant now) {
  Instant leaves = now;
  if (faults_.rate_bps > 0) {
    while (!queued_.empty() && queued_.front() <= now) queued_.pop();
    if (queued_.size() >= faults_.queue) return discard(frame);
    leaves = link_free_at_ = std::max(link_free_at_, now) +
                             from_seconds((frame.size + kWireOverhead) * 8.0 / faults_.rate_bps);
    queued_.push(leaves);
  }
  travelling_.push({frame, leaves + faults_.delay});
}

void FaultPort::deliver_arrived(Instant now) {
  std::array<wire::Frame, 32> burst;
  for (size_t sent = burst.size(); sent == burst.size();) {
    size_t count = 0;
    for (; count < std::min(burst.size(), travelling_.size()) && travelling_[count].arrives <= now;
         ++count) {
      burst[count] = travelling_[count].frame;
    }
    sent = count > 0 ? inner_.transmit(std::span(burst).first(count), now) : 0;
    for (size_t i = 0; i < sent; ++i) travelling_.pop();
    // If the inner port's ring is full, the remaining frames are tried again a little later.
    if (sent < count) travelling_[0].arrives = now + kRetryWhenFull;
  }
}

Instant FaultPort::deadline() const {
  Instant due = inner_.deadline();
  if (!held_.empty()) due = std::min(due, held_.front().until);
  if (!travelling_.empty()) due = std::min(due, travelling_.front().arrives);
  return due;
}

}  // namespace mrc::engine
