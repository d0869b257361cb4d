// The requester's record of each packet that was sent and that no transport ACK covers yet.
//
// The records form a ring, indexed by packet number. A packet in flight is also on a list for its
// plane (the network that it was sent on), in sending order. Lost packets are on a list of their
// own. Only reserve() allocates, and the caller must reserve room before add().
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <vector>

#include "base/time.hpp"
#include "path/ev_profile.hpp"
#include "queues/send_queue.hpp"

namespace mrc::transport {

// A packet is kDelivered once it is known to have arrived, usually from a SACK (selective
// acknowledgement). Its record stays until the transport ACK, RC's cumulative ACK, covers it.
struct SentPacket {
  enum class State : uint8_t { kInFlight, kLost, kDelivered };

  // This is the time of the latest transmission.
  Instant sent_at;
  // These are the low 32 bits of the request's index in the send queue.
  uint32_t request;
  // This measures reordering. When a SACK last showed the packet's first transmission missing, a
  // packet that was sent this many nanoseconds later on the same plane had already arrived. 0 means
  // never overtaken.
  uint32_t overtaken;
  // This is the size that congestion control counts, which includes headers.
  uint16_t size;
  // These two fields link the packet into one of the scoreboard's lists.
  uint16_t previous;
  uint16_t next;
  // The latest transmission took this entropy value (path) and this plane.
  path::EvIndex ev;
  path::Plane plane;
  State state;
  // The packet has been sent more than once.
  bool resent;
  // This is the size without headers or padding.
  uint16_t payload;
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
  void add(uint64_t request, uint16_t size, uint16_t payload, const path::Ev& ev, Instant now) {
    (*this)[end_] = {
        now,      static_cast<uint32_t>(request), 0,     size,   kNone, kNone, ev.index,
        ev.plane, SentPacket::State::kInFlight,   false, payload};
    link(end_++);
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
