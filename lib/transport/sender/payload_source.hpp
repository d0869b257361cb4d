// Finds the payload of a queued message, after checking that it may be read. No copy of a sent
// payload is kept, so a retransmission reads the program's memory again, and checks it again.
#pragma once

#include <optional>

#include "queues/message_queue.hpp"
#include "wire/frame_writer.hpp"

namespace mrc::transport {

class PayloadSource {
 public:
  // This is the start of a message's payload, or null if the payload is empty or must be gathered.
  using Start = const uint8_t*;

  // No region grants these rights.
  static constexpr unsigned kUnobtainable = ~0U;

  PayloadSource(const MemoryTable& memory, const MessageQueue& queue, DomainId domain)
      : memory_(memory), queue_(queue), domain_(domain) {}

  // Sets the IBV_ACCESS_* flags that a region must have. A local read needs none.
  void require(unsigned rights) { rights_ = rights; }

  // Returns nothing unless all of the message's payload may be read. A region may be deregistered
  // whenever the engine's lock is free, so ask again for each run of packets.
  std::optional<Start> start_of(uint64_t index) const {
    const Message& message = queue_[index];
    if (message.element_count != 1 || message.length == 0 || message.awaits_response()) [[unlikely]]
      return start_of_other(index);
    const uint8_t* start = locate(message.only_element);
    return start != nullptr ? std::optional(start) : std::nullopt;
  }

  // Appends `size` bytes from `offset` on, of a message for which start_of() has returned `start`.
  // `next_buffer` is as for FrameWriter::append_payload().
  void append(wire::FrameWriter& writer, uint64_t index, Start start, uint32_t offset,
              uint32_t size, const uint8_t* next_buffer = nullptr) const {
    if (start != nullptr) [[likely]]
      return writer.append_payload(start + offset, size, next_buffer);
    each_part(queue_.list(index), offset, size, [&](const ibv_sge& part) {
      writer.append_payload(locate(part), part.length);
      return true;
    });
  }

 private:
  const uint8_t* locate(const ibv_sge& element) const {
    return transport::locate(memory_, domain_, rights_, element);
  }
  bool may_read(const ibv_sge& element) const {
    return element.length == 0 || locate(element) != nullptr;
  }

  // As on a NIC, the list of a READ or an atomic is checked only when its response arrives.
  [[gnu::noinline]] std::optional<Start> start_of_other(uint64_t index) const {
    const Message& message = queue_[index];
    if (message.operation() == wire::Operation::kRead) return nullptr;
    if (wire::is_atomic(message.operation())) {
      if (message.response_length != wire::kAtomicSize) return std::nullopt;
      return reinterpret_cast<Start>(&queue_.operands(index));
    }
    if (message.is_inline()) {
      // An inline response is a copy of `only_element`, which the peer must still be allowed.
      if (message.operation() == wire::Operation::kResponse && !may_read(message.only_element))
        return std::nullopt;
      return queue_.inline_data(index);
    }
    for (const ibv_sge& element : queue_.list(index)) {
      if (!may_read(element)) return std::nullopt;
    }
    return nullptr;
  }

  const MemoryTable& memory_;
  const MessageQueue& queue_;
  DomainId domain_;
  unsigned rights_ = 0;
};

}  // namespace mrc::transport
