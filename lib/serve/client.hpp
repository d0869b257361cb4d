// The server's side of one process's rings (see ports/shared/attachment.hpp). The process may write
// anything into its memory at any time, and may stop reading for ever.
//
// Each pair of rings is used by one thread.
#pragma once

#include <array>
#include <span>

#include "ports/ring/ring_reader.hpp"
#include "ports/ring/ring_writer.hpp"
#include "ports/shared/attachment.hpp"
#include "ports/shared/shared_memory.hpp"

namespace mrc::serve {

class Client : NonMovable {
 public:
  // `memory` is what the process sent, and `token` is a random number other than 0. Throws if that
  // memory is not fit for use.
  Client(const UniqueFd& memory, ring::Token token);

  // Returns the descriptor of the server's memory, for the process.
  UniqueFd take_own_memory() { return own_.take_file(); }

  bool has_frame(unsigned pair) const { return pairs_[pair].reader.peek().has_value(); }
  // Copies the process's next frame to `buffer`, where it can no longer change, and returns its
  // size. That is 0 if the descriptor is invalid, and nothing if the ring is empty.
  std::optional<uint32_t> take(unsigned pair, uint8_t* buffer);
  void count_refusal(unsigned pair) { ++status_of(pair).refused; }
  // Gives the process back the buffers of the frames that were taken.
  void report(unsigned pair) { pairs_[pair].reader.report(); }

  // Copies a frame into the process's ring, or counts it as missed if that is full.
  void give(unsigned pair, std::span<const uint8_t> frame);
  // Shows the process the frames that it was given, and wakes it.
  void flush(unsigned pair);

  // Any thread may call this.
  void set_link(path::Plane plane, bool up, uint32_t speed_mbps);

 private:
  static constexpr uint32_t kSlots = ring::DescriptorRing::kSlots;

  struct alignas(128) Pair {
    ring::RingReader reader;
    ring::RingWriter writer;
    // The pair has kSlots buffers. The free ones are those in `free`, and all from `touched` on.
    uint32_t touched = 0;
    uint32_t free_count = 0;
    std::array<uint16_t, kSlots> free{};
  };

  sharing::ServerHeader::Port& status_of(unsigned pair) const {
    return own_.header<sharing::ServerHeader>().ports[pair];
  }
  engine::Doorbell& doorbell() const { return theirs_.header<sharing::ClientHeader>().doorbell; }

  sharing::SharedMemory theirs_;
  sharing::SharedMemory own_;
  std::span<ring::Buffer> their_buffers_;
  std::span<ring::Buffer> own_buffers_;
  std::array<Pair, sharing::kRingPairs> pairs_;
};

}  // namespace mrc::serve
