// A packet stream's records of work that has to wait for earlier packets.
//
// MRC packets arrive out of order, and the responder places each payload on arrival. A receive
// must still complete in order, and a READ or an atomic must wait its turn. A QP from ibv_create_qp
// also keeps RC's ordering: the last bytes of a message must wait too, and a packet must not
// overwrite the bytes of a packet with a higher PSN. The records come from a pool that all QPs of
// an engine share.
#pragma once

#include <array>
#include <list>
#include <map>

#include "queues/placed_ranges.hpp"
#include "queues/receive_queue.hpp"
#include "wire/opcode_traits.hpp"

namespace mrc::transport {

// With RC ordering, this many bytes at the end of a message are placed only after all earlier data,
// because programs poll the end of a message to learn that the whole message has arrived.
constexpr size_t kOrderedTail = 64;

// The record of one packet that has work left or bytes to protect. A packet with neither needs no
// record, even if it arrived out of order. A packet that fills several scatter elements has a
// record for each, and its work is in one of them.
struct DeferredWork {
  wire::Psn psn;
  // This packet's payload is already in this range, which packets with lower PSNs must not write.
  // The size is 0 if the payload needs no such protection.
  uint32_t placed_size = 0;
  const uint8_t* placed = nullptr;
  ReceivedMessage message;
  // These three fields are those of the packet's RETH and METH, except that `address` is that of
  // the held bytes. They are checked again in the packet's turn, because a region may have been
  // deregistered meanwhile.
  uint32_t key;
  uint64_t address;
  uint16_t number;
  wire::Operation operation = wire::Operation::kNone;
  // `message` is waiting to complete a receive.
  bool takes_receive = false;
  // This many bytes from the end of the packet's payload are waiting in `held`.
  uint8_t held_size = 0;
  // The 7 extra bytes let the held range start on a word boundary, so that no word is torn.
  std::array<uint8_t, kOrderedTail + 7> held;
};

// Why a packet needs a record, which decides how much of the pool the packet may draw on.
enum class Deferral : uint8_t {
  // The packet has the expected PSN, and its work must wait. It always gets a record.
  kExpected,
  // An earlier packet is missing, and will arrive within a few round trips.
  kEarly,
  // A message of the QP has no receive, and the program may take any time to post one.
  kBehindUnreceived,
};

// An engine's supply of records. Each QP adds a few records that only it can use. Beyond those, a
// QP may take a shared record only while it holds fewer than are left, so busy QPs get equal
// shares. QPs that wait for a receive must leave half of the shared records to the others.
class DeferredPool : NonMovable {
 public:
  static constexpr size_t kDefaultCapacity = 1 << 18;

  // `capacity` is the number of shared records.
  explicit DeferredPool(size_t capacity);

 private:
  friend class DeferredList;
  using Records = BlockPool<std::pair<const wire::Psn, DeferredWork>>;

  // These two functions count a QP in and out. add_qp() may throw std::bad_alloc.
  void add_qp();
  void remove_qp() { --qps_; }
  // Returns whether a QP that has `others` records may have `count` more.
  bool allows(size_t others, size_t count, Deferral reason) const;
  // These two functions account for one record of a QP that has `others` more.
  void take(size_t others) { shared_left_ -= others >= own_records_ ? 1 : 0; }
  void give_back(size_t others) { shared_left_ += others >= own_records_ ? 1 : 0; }

  int64_t shared_records_;
  // This falls below 0 if records for expected PSNs are taken when no shared record is left.
  int64_t shared_left_;
  size_t own_records_;
  size_t qps_ = 0;
  Records records_;
  PlacedRanges::Pool ranges_;
};

// The DeferredWork of one QP, in PSN order. Most packets are overtaken by few others, so their
// records go in a list, close to its end. The records of the rest, such as resends, go in a tree.
class DeferredList : NonMovable {
 public:
  explicit DeferredList(DeferredPool& pool);
  ~DeferredList();

  bool empty() const { return size_ == 0; }
  // Returns the record with the lowest PSN, or null if the list is empty.
  DeferredWork* front() {
    if (size_ == 0) return nullptr;
    return front_is_straggler() ? &stragglers_.begin()->second : &recent_.front();
  }
  // Returns whether the pool allows `count` more records, which must be 1 for kExpected.
  bool has_room(size_t count, Deferral reason) const { return pool_.allows(size_, count, reason); }
  // Inserts a blank record for `psn`, and returns the record. The list must have room.
  DeferredWork& insert(wire::Psn psn);
  // Gives front(), which must exist, back to the pool.
  void pop_front();

  // Places the bytes of packet `psn`, but skips the ranges that packets with higher PSNs have
  // filled.
  void place_around_later(wire::Psn psn, uint8_t* destination, const uint8_t* source,
                          size_t size) const;
  // Acts like place_around_later() for the packet of `work`, and protects the bytes from packets
  // with lower PSNs. Call this at most once for each record, with a `size` above 0.
  void place_and_protect(DeferredWork& work, uint8_t* destination, const uint8_t* source,
                         size_t size);

 private:
  // A QP's records lie within its PSN window, in which is_after() is a total order.
  struct ByPsn {
    bool operator()(wire::Psn a, wire::Psn b) const { return b.is_after(a); }
  };
  using Straggler = std::pair<const wire::Psn, DeferredWork>;
  template <typename T>
  using Allocator = DeferredPool::Records::Allocator<T>;

  bool front_is_straggler() const {
    return !stragglers_.empty() &&
           (recent_.empty() || recent_.front().psn.is_after(stragglers_.begin()->first));
  }

  DeferredPool& pool_;
  // This counts the records of both containers.
  size_t size_ = 0;
  std::list<DeferredWork, Allocator<DeferredWork>> recent_;
  std::multimap<wire::Psn, DeferredWork, ByPsn, Allocator<Straggler>> stragglers_;
  PlacedRanges placed_;
};

}  // namespace mrc::transport
