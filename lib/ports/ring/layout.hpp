// The shared memory of the default device's link, which joins up to 64 processes, the link's ends.
//
// Each end has a segment, which only that end can write. The segment holds the end's frame buffers,
// and a ring of descriptors for each end that it sends to. A frame is built in the sender's buffer
// and read there by the receiver, so the link copies nothing. The link's table says which segment
// belongs to each end. All ends can write the table, so nothing in it is trusted.
//
// Zeroed memory is a valid table and a valid segment, and a page is used only once it is written.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "config/device_config.hpp"
#include "engine/doorbell.hpp"
#include "wire/frame.hpp"

namespace mrc::ring {

// A token names one segment for ever: its low half is the System V id, and its high half is random.
// An end that passes to another process thus gets a new token.
enum class Token : uint64_t { kNone = 0 };

// A set of ends, with bit n for end n.
using EndSet = uint64_t;
constexpr EndSet only(unsigned end) { return EndSet{1} << end; }

struct TableEntry {
  // The end's first engine sleeps on this futex.
  engine::Doorbell doorbell;
  alignas(128) std::atomic<Token> token;
  // The end polls only the rings of these ends. A sender adds itself, and the end takes out a
  // sender that has gone quiet.
  std::atomic<EndSet> senders;
};
using Table = std::array<TableEntry, config::kLocalEnds>;

// A descriptor is one word, so that a receiver reads all its fields at once, and only once.
struct Descriptor {
  static constexpr uint32_t kNumberMask = (1 << 24) - 1;

  // A ring numbers its frames from 1, and these are the number's low bits. They show the receiver
  // that the slot has been filled, so it need not fetch an index from another cache line.
  uint64_t number : 24;
  uint64_t buffer : 24;
  uint64_t size : 13;
  uint64_t plane : 2;
  // The first descriptor of a burst is stored last, so a receiver sees all of the burst or none.
  uint64_t ends_burst : 1;
};
static_assert(std::atomic<Descriptor>::is_always_lock_free && config::kLocalPlanes == 1 << 2);

// The frames of all four planes to one end. The ring's size is enough for a congestion window of
// packets with 1 KiB or more of payload.
struct DescriptorRing {
  static constexpr uint32_t kSlots = 1024;

  // The descriptors are meant for the process that has this token, and for no later one.
  alignas(128) std::atomic<Token> receiver;
  alignas(128) std::array<std::atomic<Descriptor>, kSlots> slots;
};

// How far an end has got with the ring of the process that has the token `sender`.
struct alignas(128) Progress {
  std::atomic<Token> sender;
  // The sender may reuse the buffers of this many frames.
  std::atomic<uint32_t> released;
};

struct Buffer {
  // This gap puts the payload of a write on a 32-byte boundary, and leaves a short write in three
  // cache lines.
  alignas(64) std::array<uint8_t, 22> gap;
  std::array<uint8_t, wire::kFrameCapacity> frame;
};

// The start of a segment. The buffers follow.
struct SegmentHeader {
  std::atomic<Token> token;
  std::array<Progress, config::kLocalEnds> progress;
  std::array<DescriptorRing, config::kLocalEnds> rings;
};

}  // namespace mrc::ring
