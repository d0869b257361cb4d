#include "ports/ring/link_end.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <utility>

#include "wire/network_headers.hpp"

namespace mrc::ring {
namespace {

// Each end may always hold kOwnShare of this end's buffers, and more while all ends together hold
// fewer than kCommonShare. Ends that have stopped reading thus cannot starve the others.
constexpr uint32_t kOwnShare = 128;
constexpr uint32_t kCommonShare = 8192;
// Once collect() has kEnoughFrames or kEnoughBytes, it starts no further burst. It takes
// kMostFrames at most.
constexpr size_t kEnoughFrames = 64;
constexpr size_t kEnoughBytes = 64 << 10;
constexpr size_t kMostFrames = 128;
constexpr Duration kQuietAfter = 1ms;
constexpr Duration kMappingRetry = 100ms;

// The handle of a received frame holds its sender and its slot. That of an own buffer is null.
void* handle_of(unsigned end, uint32_t slot) {
  return reinterpret_cast<void*>(uintptr_t{end + 1} * DescriptorRing::kSlots + slot);
}

unsigned lowest(EndSet ends) { return static_cast<unsigned>(std::countr_zero(ends)); }

}  // namespace

LinkEnd::LinkEnd(Table& table, unsigned end, size_t own_frames, uint32_t nonce)
    : table_(table),
      end_(end),
      own_(Segment::create(own_frames + kCommonShare + size_t{kOwnShare} * table.size(), nonce)),
      free_(own_.buffers().size()) {
  for (auto& frames : arrived_) frames.reserve(kMostFrames);
  table_[end].token.store(own_.token(), std::memory_order_release);
}

uint32_t LinkEnd::index_of(const wire::Frame& frame) const {
  return static_cast<uint32_t>(static_cast<size_t>(frame.data - own_.buffers()[0].frame.data()) /
                               sizeof(Buffer));
}

void LinkEnd::reclaim(unsigned end) {
  RingWriter& writer = peers_by_end_[end].writer;
  uint32_t* next = free_.data() + free_count_;
  const uint32_t count = writer.reclaim([&](uint32_t buffer) { *next++ = buffer; });
  free_count_ += count;
  held_ -= count;
  if (writer.held() == 0) holders_ &= ~only(end);
}

// Reading a receiver's progress costs a cache miss, so it waits until the buffers are needed.
bool LinkEnd::allocate(std::span<wire::Frame> frames) {
  if (free_count_ < frames.size()) {
    for (EndSet ends = holders_; ends != 0; ends &= ends - 1) reclaim(lowest(ends));
    if (free_count_ + own_.buffers().size() - touched_ < frames.size()) return false;
    while (free_count_ < frames.size()) free_[free_count_++] = touched_++;
  }
  free_count_ -= static_cast<uint32_t>(frames.size());
  const uint32_t* next = free_.data() + free_count_;
  Buffer* const buffers = own_.buffers().data();
  for (wire::Frame& frame : frames) {
    frame = {buffers[*next++].frame.data(), nullptr, 0};
    wire::prefetch_headers_for_writing(frame.data);
  }
  return true;
}

void LinkEnd::release(std::span<const wire::Frame> frames) {
  EndSet senders = 0;
  for (const wire::Frame& frame : frames) {
    const auto handle = reinterpret_cast<uintptr_t>(frame.handle);
    if (handle == 0) {
      free_[free_count_++] = index_of(frame);
      continue;
    }
    const auto end = static_cast<unsigned>(handle / DescriptorRing::kSlots - 1);
    peers_by_end_[end].reader.release(handle % DescriptorRing::kSlots);
    senders |= only(end);
  }
  for (; senders != 0; senders &= senders - 1) peers_by_end_[lowest(senders)].reader.report();
}

// A process may send its last acknowledgement and exit, so its ring is emptied before its segment
// is given up. Its successor is out of reach for that moment.
[[gnu::noinline]] bool LinkEnd::reconnect(unsigned end, Token token, Instant now) {
  Peer& peer = peers_by_end_[end];
  if (peer.segment) {
    if (peer.reader.held() > 0 || peer.reader.peek()) {
      table_[end_].senders.fetch_or(only(end));
      return false;
    }
    held_ -= peer.writer.reclaim_all([&](uint32_t buffer) { free_[free_count_++] = buffer; });
    holders_ &= ~only(end);
    peers_.fetch_and(~only(end), std::memory_order_relaxed);
    peer.segment = {};
  }
  if (token == Token::kNone || (token == peer.unreachable && now < peer.retry_at)) return false;
  peer.segment = Segment::attach(token);
  if (!peer.segment) {
    if (errno != EINVAL) mapping_error_ = errno;
    peer.unreachable = token;
    peer.retry_at = now + kMappingRetry;
    return false;
  }
  SegmentHeader& ours = own_.header();
  const SegmentHeader& theirs = peer.segment.header();
  peer.writer = RingWriter(ours.rings[end], own_.token(), token, theirs.progress[end_]);
  peer.reader = RingReader(theirs.rings[end_], own_.token(), token, ours.progress[end]);
  peers_.fetch_or(only(end), std::memory_order_relaxed);
  return true;
}

void LinkEnd::on_departure(unsigned end, Token token) {
  table_[end].token.compare_exchange_strong(token, Token::kNone);
  table_[end_].senders.fetch_or(only(end));
}

uint32_t LinkEnd::room_for(unsigned end) const {
  const uint32_t held = peers_by_end_[end].writer.held();
  const uint32_t share =
      std::max(kOwnShare - std::min(held, kOwnShare), kCommonShare - std::min(held_, kCommonShare));
  return std::min(share, DescriptorRing::kSlots - held);
}

void LinkEnd::drop(path::Plane plane, const wire::Frame& frame) {
  errors_[plane].fetch_add(1, std::memory_order_relaxed);
  free_[free_count_++] = index_of(frame);
}

size_t LinkEnd::transmit(path::Plane plane, std::span<const wire::Frame> frames, Instant now) {
  const auto end_of = [](const wire::Frame& frame) {
    return config::local_end_of(reinterpret_cast<wire::EthernetHeader*>(frame.data)->destination);
  };
  size_t taken = 0;
  while (taken < frames.size()) {
    const unsigned end = end_of(frames[taken]);
    if (end >= table_.size() || !connect(end, now)) {
      drop(plane, frames[taken++]);
      continue;
    }
    RingWriter& writer = peers_by_end_[end].writer;
    if (room_for(end) == 0) reclaim(end);
    const size_t last = std::min(frames.size(), taken + room_for(end));
    if (last == taken) {
      if (writer.stalled_for(now) < kLongestStall) break;
      drop(plane, frames[taken++]);
      continue;
    }
    const size_t first = taken;
    do {
      writer.push(index_of(frames[taken]), frames[taken].size, plane);
    } while (++taken < last && end_of(frames[taken]) == end);
    held_ += static_cast<uint32_t>(taken - first);
    holders_ |= only(end);
    unflushed_ |= only(end);
  }
  return taken;
}

// The fence pairs with stop_polling() and with the doorbell: either the receiver sees the frames,
// or this end sees that it must add itself to the senders and ring.
void LinkEnd::flush() {
  if (unflushed_ == 0) return;
  for (EndSet ends = unflushed_; ends != 0; ends &= ends - 1)
    peers_by_end_[lowest(ends)].writer.publish();
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (; unflushed_ != 0; unflushed_ &= unflushed_ - 1) {
    TableEntry& receiver = table_[lowest(unflushed_)];
    if ((receiver.senders.load() & only(end_)) == 0) receiver.senders.fetch_or(only(end_));
    receiver.doorbell.ring_after_fence();
  }
}

void LinkEnd::collect(Instant now) {
  EndSet senders = table_[end_].senders.load();
  for (size_t bytes = 0; senders != 0 && waiting_ < kEnoughFrames && bytes < kEnoughBytes;) {
    const EndSet later = senders & (~EndSet{1} << last_read_);
    const unsigned end = last_read_ = lowest(later != 0 ? later : senders);
    senders &= ~only(end);
    Peer& peer = peers_by_end_[end];
    connect(end, now);
    if (peer.segment && peer.reader.peek()) {
      bytes += collect_from(end);
      peer.quiet_at = now + kQuietAfter;
    } else if (now >= peer.quiet_at) {
      stop_polling(end, now);
    }
  }
}

[[gnu::noinline]] void LinkEnd::stop_polling(unsigned end, Instant now) {
  Peer& peer = peers_by_end_[end];
  // Frames that are still in use may be all that keeps a dead process's segment mapped.
  if (peer.segment && peer.reader.held() > 0) return;
  table_[end_].senders.fetch_and(~only(end));
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (!connect(end, now) ? !peer.segment : !peer.reader.peek()) return;
  table_[end_].senders.fetch_or(only(end));
  collect_from(end);
}

size_t LinkEnd::collect_from(unsigned end) {
  RingReader& reader = peers_by_end_[end].reader;
  const std::span<Buffer> buffers = peers_by_end_[end].segment.buffers();
  size_t waiting = waiting_;
  size_t bytes = 0;
  for (size_t read = waiting; read < kMostFrames; ++read) {
    const auto next = reader.peek();
    if (!next) break;
    const uint32_t slot = reader.take();
    if (next->buffer >= buffers.size() || next->size > wire::kFrameCapacity) [[unlikely]] {
      errors_[next->plane].fetch_add(1, std::memory_order_relaxed);
      reader.release(slot);
      reader.report();
      continue;
    }
    uint8_t* const data = buffers[next->buffer].frame.data();
    wire::prefetch_headers(data);
    arrived_[next->plane].push({data, handle_of(end, slot), static_cast<uint32_t>(next->size)});
    ++waiting;
    bytes += next->size;
    if (next->ends_burst != 0 && (waiting >= kEnoughFrames || bytes >= kEnoughBytes)) break;
  }
  waiting_ = waiting;
  return bytes;
}

size_t LinkEnd::take_waiting(path::Plane plane, std::span<wire::Frame> frames) {
  const size_t count = std::min(frames.size(), arrived_[plane].size());
  for (wire::Frame& frame : frames.first(count)) frame = arrived_[plane].pop();
  waiting_ -= count;
  return count;
}

}  // namespace mrc::ring
