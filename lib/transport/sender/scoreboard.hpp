// A stream's record of each packet that was sent and that no transport ACK covers yet.
//
// The records form a ring, indexed by packet number. A packet in flight is also on a list for its
// plane (the network that it was sent on), in sending order. Lost packets are on a list of their
// own. Only reserve() allocates, and the caller must reserve room before add().
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "base/time.hpp"
#include "path/ev_profile.hpp"
#include "transport/sender/send_run.hpp"

namespace mrc::transport {

// A packet is kDelivered once it is known to have arrived, usually from a SACK (selective
// acknowledgement). Its record stays until the transport ACK, RC's cumulative ACK, covers it.
struct SentPacket {
  enum class State : uint8_t { kInFlight, kLost, kDelivered };

  // This is the time of the latest transmission.
  Instant sent_at;
  // These are the low 32 bits of the message's index in its queue.
  uint32_t message;
  // This is the size that congestion control counts, which includes headers.
  uint16_t size;
  // This is the size without headers or padding.
  uint16_t payload;
  // These two fields link the packet into one of the scoreboard's lists.
  uint16_t previous;
  uint16_t next;
  // The latest transmission took this entropy value (path) and this plane.
  path::EvIndex ev;
  path::Plane plane;
  // This measures reordering. When a SACK last showed the packet's first transmission missing, a
  // packet that was sent this many nanoseconds later on the same plane had already arrived. 0 means
  // never overtaken.
  uint32_t overtaken;
  State state;
  // The packet has been sent more than once.
  bool resent;

  // Returns whether the packet was sent once, and nothing has been heard of it.
  bool is_plainly_in_flight() const {
    return overtaken == 0 && state == State::kInFlight && !resent;
  }
};

class Scoreboard {
 public:
  // This is enough for the largest PSN window, of 255 times 128 packets.
  static constexpr size_t kMaxCapacity = 1 << 15;

  // Makes room for `packets` records in all, which must not exceed kMaxCapacity. The ring starts
  // empty, so that a quiet QP stays small.
  void reserve(size_t packets) {
    if (packets > packets_.size()) grow(packets);
  }

  // The scoreboard holds the packets from first() up to, but not including, end().
  PacketNumber first() const { return first_; }
  PacketNumber end() const { return end_; }
  bool empty() const { return first_ == end_; }
  bool holds(PacketNumber number) const { return number >= first_ && number < end_; }
  // Unlike holds(), this may be true for a packet before first(), whose record stays readable until
  // its slot is reused or the ring grows. A SACK that arrives after the transport ACK can then
  // still measure a round trip.
  bool remembers(PacketNumber number) const {
    return number < end_ &&
           number >= std::max(end_ - static_cast<PacketNumber>(packets_.size()), oldest_kept_);
  }
  // remembers(number) must be true.
  SentPacket& operator[](PacketNumber number) {
    return packets_[static_cast<size_t>(number) & mask_];
  }
  const SentPacket& operator[](PacketNumber number) const {
    return packets_[static_cast<size_t>(number) & mask_];
  }

  // Records a new packet in flight, with the number end().
  void add(uint64_t message, uint16_t size, uint16_t payload, const path::Ev& ev, Instant now) {
    SentPacket& packet = (*this)[end_];
    start_record(packet, size, payload, ev.plane, now);
    packet.message = static_cast<uint32_t>(message);
    packet.ev = ev.index;
    link(end_++);
  }
  // Acts like add() for each packet of the run. On a plane's list, the run's packets lie a fixed
  // distance apart.
  void add(const SendRun& run, Instant now) {
    SentPacket* const packets = packets_.data();
    const size_t mask = mask_;
    const size_t step = run.planes;
    const uint16_t size = run.nominal_size;
    const uint16_t payload = run.payload;
    for (const auto [plane, first, count] : run.used_shares()) {
      List& list = lists_[plane];
      uint16_t previous = list.tail;
      auto self = static_cast<uint16_t>(static_cast<size_t>(end_ + first) % kMaxCapacity);
      (previous == kNone ? list.head : packets[previous & mask].next) = self;
      for (size_t index = first, end = run.count; index < end; index += step) {
        SentPacket& packet = packets[self & mask];
        start_record(packet, size, payload, plane, now);
        packet.message = run.packets[index].index;
        packet.ev = run.packets[index].ev->index;
        packet.previous = std::exchange(previous, self);
        packet.next = self = static_cast<uint16_t>((self + step) % kMaxCapacity);
      }
      packets[previous & mask].next = kNone;
      list.tail = previous;
    }
    end_ += static_cast<PacketNumber>(run.count);
  }

  // The three mark functions need a packet that the scoreboard holds and that is not yet delivered.
  void mark_resent(PacketNumber number, const path::Ev& ev, Instant now) {
    unlink(number);
    SentPacket& packet = (*this)[number];
    packet.sent_at = now;
    packet.ev = ev.index;
    packet.plane = ev.plane;
    packet.state = SentPacket::State::kInFlight;
    packet.resent = true;
    link(number);
  }

  void mark_lost(PacketNumber number) {
    unlink(number);
    (*this)[number].state = SentPacket::State::kLost;
    link(number);
  }

  void mark_delivered(PacketNumber number) {
    unlink(number);
    (*this)[number].state = SentPacket::State::kDelivered;
  }

  // What mark_range_delivered() has marked.
  struct Range {
    struct Share {
      const SentPacket* newest;
      uint32_t packets;
      uint32_t largest_size;
    };
    std::array<Share, path::kMaxPlanes> shares{};
    path::PlaneSet planes;
    PacketNumber end = 0;
    uint32_t size = 0;
    uint32_t payload = 0;
  };
  // Marks packets as delivered, from `number` up to at most `end`. All earlier packets must have
  // been delivered. The range ends at a packet that is not plainly in flight. Each packet of the
  // range is then the oldest on its plane's list, so the lists are only shortened. The device has
  // `planes` planes.
  [[gnu::noinline]] Range mark_range_delivered(PacketNumber number, PacketNumber end,
                                               path::Plane planes) {
    SentPacket* const packets = packets_.data();
    const size_t mask = mask_;
    Range range;
    uint32_t size = 0;
    uint32_t payload = 0;
    for (; number < end; ++number) {
      SentPacket& packet = packets[static_cast<size_t>(number) & mask];
      if (!packet.is_plainly_in_flight()) break;
      Range::Share& share = range.shares[packet.plane];
      share = {&packet, share.packets + 1, std::max<uint32_t>(share.largest_size, packet.size)};
      size += packet.size;
      payload += packet.payload;
      packet.state = SentPacket::State::kDelivered;
    }
    range.end = number;
    range.size = size;
    range.payload = payload;
    for (path::Plane plane = 0; plane < planes; ++plane) {
      if (range.shares[plane].packets == 0) continue;
      range.planes.insert(plane);
      List& list = lists_[plane];
      list.head = range.shares[plane].newest->next;
      (list.head == kNone ? list.tail : (*this)[list.head].previous) = kNone;
    }
    return range;
  }

  // Drops the packets before `number`, all of which must have been marked as delivered.
  void forget_before(PacketNumber number) { first_ = number; }

  std::optional<PacketNumber> oldest_in_flight(path::Plane plane) const {
    return number_of(lists_[plane].head);
  }
  bool has_lost() const { return lists_[kLostList].head != kNone; }
  // Returns the packet that has been on the list of lost packets longest, whatever its number.
  std::optional<PacketNumber> oldest_lost() const { return number_of(lists_[kLostList].head); }
  // Returns the packet after `number` on its plane's list, or on the list of lost packets.
  std::optional<PacketNumber> next_on_list(PacketNumber number) const {
    return number_of((*this)[number].next);
  }

 private:
  // A list refers to a packet by the low 15 bits of its number, and not by its slot, so the lists
  // stay valid when the ring grows. kNone ends a list.
  static constexpr uint16_t kNone = 0xFFFF;
  static constexpr size_t kLostList = path::kMaxPlanes;

  struct List {
    uint16_t head = kNone;
    uint16_t tail = kNone;
  };

  // To assign a whole record would build it on the stack, from where the copy stalls.
  static void start_record(SentPacket& packet, uint16_t size, uint16_t payload, path::Plane plane,
                           Instant now) {
    packet.sent_at = now;
    packet.size = size;
    packet.payload = payload;
    packet.plane = plane;
    packet.overtaken = 0;
    packet.state = SentPacket::State::kInFlight;
    packet.resent = false;
  }

  std::optional<PacketNumber> number_of(uint16_t link) const {
    if (link == kNone) return std::nullopt;
    return first_ + ((link - first_) & static_cast<PacketNumber>(kMaxCapacity - 1));
  }

  List& list_of(const SentPacket& packet) {
    return lists_[packet.state == SentPacket::State::kLost ? kLostList : packet.plane];
  }

  void link(PacketNumber number) {
    SentPacket& packet = (*this)[number];
    List& list = list_of(packet);
    const auto self = static_cast<uint16_t>(number & static_cast<PacketNumber>(kMaxCapacity - 1));
    packet.previous = list.tail;
    packet.next = kNone;
    (list.tail == kNone ? list.head : (*this)[list.tail].next) = self;
    list.tail = self;
  }

  void unlink(PacketNumber number) {
    const SentPacket& packet = (*this)[number];
    List& list = list_of(packet);
    (packet.previous == kNone ? list.head : (*this)[packet.previous].next) = packet.next;
    (packet.next == kNone ? list.tail : (*this)[packet.next].previous) = packet.previous;
  }

  void grow(size_t packets) {
    std::vector<SentPacket> larger(std::bit_ceil(packets));
    for (PacketNumber number = first_; number < end_; ++number) {
      larger[static_cast<size_t>(number) & (larger.size() - 1)] = (*this)[number];
    }
    packets_.swap(larger);
    oldest_kept_ = first_;
    mask_ = packets_.size() - 1;
  }

  PacketNumber first_ = 0;
  PacketNumber end_ = 0;
  // The records before this number were dropped when the ring last grew.
  PacketNumber oldest_kept_ = 0;
  size_t mask_ = 0;
  std::vector<SentPacket> packets_;
  std::array<List, kLostList + 1> lists_{};
};

}  // namespace mrc::transport
