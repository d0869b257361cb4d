#include "serve/client.hpp"

#include <cstring>

namespace mrc::serve {

using sharing::SharedMemory;

// The server writes the process's memory only to ring its doorbell.
Client::Client(const UniqueFd& memory, ring::Token token)
    : theirs_(SharedMemory::map(memory, SharedMemory::Peer::kWrites, sizeof(sharing::ClientHeader),
                                sharing::kLargestClientMemory)),
      own_(SharedMemory::create(sharing::kServerMemory, SharedMemory::Peer::kReads)),
      their_buffers_(theirs_.buffers<sharing::ClientHeader>()),
      own_buffers_(own_.buffers<sharing::ServerHeader>()) {
  const sharing::Rings& theirs = theirs_.header<sharing::ClientHeader>().rings;
  sharing::Rings& own = own_.header<sharing::ServerHeader>().rings;
  for (unsigned pair = 0; pair < pairs_.size(); ++pair) {
    pairs_[pair].reader = {theirs.sent[pair], token, sharing::kClientToken, own.received[pair]};
    pairs_[pair].writer = {own.sent[pair], token, sharing::kClientToken, theirs.received[pair]};
  }
}

std::optional<uint32_t> Client::take(unsigned pair, uint8_t* buffer) {
  ring::RingReader& reader = pairs_[pair].reader;
  const std::optional<ring::Descriptor> next = reader.peek();
  if (!next) return std::nullopt;
  reader.release(reader.take());
  if (next->buffer >= their_buffers_.size() || next->size > wire::kFrameCapacity) return 0;
  uint32_t size = next->size;
  // Knowing the size's bound, the compiler would copy with a string instruction, which is slower.
  asm("" : "+r"(size));
  std::memcpy(buffer, their_buffers_[next->buffer].frame.data(), size);
  return size;
}

void Client::give(unsigned pair, std::span<const uint8_t> frame) {
  Pair& rings = pairs_[pair];
  if (rings.free_count == 0)
    rings.writer.reclaim([&](uint32_t index) { rings.free[rings.free_count++] = index % kSlots; });
  if (rings.free_count == 0 && rings.touched == kSlots) {
    status_of(pair).missed.fetch_add(1, std::memory_order_relaxed);
    return;
  }
  const uint32_t index =
      pair * kSlots + (rings.free_count > 0 ? rings.free[--rings.free_count] : rings.touched++);
  std::memcpy(own_buffers_[index].frame.data(), frame.data(), frame.size());
  rings.writer.push(index, static_cast<uint32_t>(frame.size()), 0);
}

void Client::flush(unsigned pair) {
  pairs_[pair].writer.publish();
  doorbell().ring();
}

void Client::set_link(path::Plane plane, bool up, uint32_t speed_mbps) {
  sharing::ServerHeader::Port& status = status_of(plane);
  if (status.speed_mbps != speed_mbps) status.speed_mbps = speed_mbps;
  if (status.link == up) return;
  status.link = up;
  doorbell().ring();
}

}  // namespace mrc::serve
