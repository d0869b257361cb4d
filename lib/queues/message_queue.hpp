// The messages that one packet stream has to send, from when they are queued until they are done
// with. A QP's send queue is one such queue, and its responses to READs and atomics are another.
//
// Messages are indexed from 0, and get their packet numbers when they are queued. The queue holds
// gather lists and inline data. All other payload stays in the program's memory.
#pragma once

#include <bit>
#include <span>
#include <vector>

#include "queues/sge_list.hpp"
#include "wire/opcode_traits.hpp"

namespace mrc::transport {

// Numbers a stream's packets from 0, and never wraps. A packet's PSN is the stream's first PSN plus
// this number, modulo 2^24.
using PacketNumber = int64_t;
// This number lies beyond every packet.
constexpr PacketNumber kNoPacket = INT64_MAX;

struct Message {
  // This is the program's wr_id.
  uint64_t id;
  // The packets' RETH has this address, plus their offset, and `remote_key`. Both are 0 in a SEND
  // and in a response.
  uint64_t remote_address;
  // A longer list lies outside this structure. The list of a READ or an atomic takes the response.
  ibv_sge only_element;
  PacketNumber first_packet;
  // This is one past the number of the message's last packet.
  PacketNumber end_packet;
  uint32_t remote_key;
  // This is the payload of the message's own packets, of which a READ has none.
  uint32_t length;
  union {
    // The immediate is in network byte order.
    uint32_t immediate;
    // This is the length of the list of a READ or an atomic.
    uint32_t response_length;
  };
  // The packets carry this in their METH. One count, the RQMSN, numbers the SENDs and the writes
  // with immediate from 1, and another the READs, atomics and their responses. Both wrap.
  uint16_t number;
  // This is 0 for an inline message.
  uint8_t element_count;
  // The low four bits are IBV_SEND_* flags. Above them lie the operation and kImmediate.
  uint8_t flags;

  static constexpr uint8_t kImmediate = 0x80;
  static constexpr uint8_t kOperationBits = 0x70;
  static constexpr uint8_t kHeaderBits = kImmediate | kOperationBits | IBV_SEND_SOLICITED;
  static constexpr uint8_t flags_for(wire::Operation operation) {
    return static_cast<uint8_t>(static_cast<uint8_t>(operation) << 4);
  }

  wire::Operation operation() const {
    return static_cast<wire::Operation>((flags & kOperationBits) >> 4);
  }
  bool awaits_response() const {
    return operation() >= wire::Operation::kRead && operation() <= wire::Operation::kFetchAdd;
  }
  bool has_immediate() const { return (flags & kImmediate) != 0; }
  // Only a write's immediate counts towards `max_wimm`.
  bool is_write_with_immediate() const {
    return (flags & (kImmediate | kOperationBits)) ==
           (kImmediate | flags_for(wire::Operation::kWrite));
  }
  // Returns whether this is an `expected` whose last packet has no more headers or flags than the
  // others.
  bool is_plain(wire::Operation expected) const {
    return (flags & kHeaderBits) == flags_for(expected);
  }
  // Two messages have the same shape if they have the same opcodes, flags in their headers, and
  // number of elements. One comparison then tests all three.
  uint16_t shape() const { return (element_count | flags << 8) & (0xFF | kHeaderBits << 8); }
  bool is_inline() const { return (flags & IBV_SEND_INLINE) != 0; }
  bool is_signalled() const { return (flags & IBV_SEND_SIGNALED) != 0; }
  bool is_solicited() const { return (flags & IBV_SEND_SOLICITED) != 0; }
  bool is_fenced() const { return (flags & IBV_SEND_FENCE) != 0; }
};
static_assert(sizeof(Message) == 64, "a message fills one cache line");

// Why a QP can send no more.
struct SendFailure {
  // The oldest request completes with this status. The status is IBV_WC_WR_FLUSH_ERR only if the
  // send CQ overran, in which case no completion can report the failure.
  ibv_wc_status status;
  const char* cause;
};

inline constexpr SendFailure kSendCqOverrun{
    IBV_WC_WR_FLUSH_ERR, "the QP's send CQ overran; poll the CQ more often or make it larger"};
inline constexpr SendFailure kBadGatherList{
    IBV_WC_LOC_PROT_ERR, "a gather element is outside the region that its lkey names"};

class MessageQueue : NonMovable {
 public:
  // `path_mtu` is in bytes, and a power of two. A message of zero bytes takes one packet.
  static PacketNumber packets_for(uint32_t length, uint32_t path_mtu) {
    return length <= path_mtu ? 1 : ((length - 1) >> std::countr_zero(path_mtu)) + 1;
  }

  // The queue holds the indexes from oldest() up to, but not including, end(). end_packet() is the
  // number that the next message's first packet will get.
  uint64_t oldest() const { return oldest_; }
  uint64_t end() const { return end_; }
  bool empty() const { return oldest_ == end_; }
  PacketNumber end_packet() const { return end_packet_; }

  // A message lies in the slot of its index modulo the number of slots, which is a power of two.
  std::span<const Message> slots() const { return messages_; }
  // These four functions take the index of a message that the queue holds.
  const Message& operator[](uint64_t index) const { return messages_[index & mask_]; }
  SgeList list(uint64_t index) const {
    const Message& message = (*this)[index];
    if (message.element_count <= 1) return {&message.only_element, message.element_count};
    return {lists_.data() + (index & mask_) * max_elements_, message.element_count};
  }
  const uint8_t* inline_data(uint64_t index) const {
    return inline_data_.data() + (index & mask_) * max_inline_;
  }
  const wire::AtomicOperands& operands(uint64_t index) const { return operands_[index & mask_]; }

 protected:
  MessageQueue(uint32_t depth, uint32_t max_elements, uint32_t max_inline)
      : max_elements_(max_elements),
        max_inline_(max_inline),
        messages_(std::bit_ceil(depth)),
        mask_(messages_.size() - 1),
        lists_(max_elements > 1 ? messages_.size() * max_elements : 0),
        inline_data_(messages_.size() * max_inline) {}
  ~MessageQueue() = default;

  // Adds a message, whose other fields the caller fills in.
  Message& append(uint32_t length, PacketNumber packets) {
    Message& message = messages_[end_++ & mask_];
    message.first_packet = end_packet_;
    message.end_packet = end_packet_ += packets;
    message.length = length;
    return message;
  }
  // These functions return the room of the message that append() has added last.
  ibv_sge* newest_list() { return lists_.data() + newest_slot() * max_elements_; }
  uint8_t* newest_inline_data() { return inline_data_.data() + newest_slot() * max_inline_; }
  wire::AtomicOperands& newest_operands() { return operands_[newest_slot()]; }
  // Most QPs post no atomic, so operands have no room until this is called.
  void make_room_for_operands() { operands_.resize(messages_.size()); }

  uint32_t max_elements() const { return max_elements_; }
  uint32_t max_inline() const { return max_inline_; }
  void forget_before(uint64_t index) { oldest_ = index; }
  void clear() {
    oldest_ = end_ = 0;
    end_packet_ = 0;
  }

 private:
  size_t newest_slot() const { return (end_ - 1) & mask_; }

  uint32_t max_elements_;
  uint32_t max_inline_;
  uint64_t oldest_ = 0;
  uint64_t end_ = 0;
  PacketNumber end_packet_ = 0;
  std::vector<Message> messages_;
  size_t mask_;
  std::vector<ibv_sge> lists_;
  std::vector<uint8_t> inline_data_;
  std::vector<wire::AtomicOperands> operands_;
};

}  // namespace mrc::transport
