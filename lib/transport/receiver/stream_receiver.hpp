// The receiving end of a reliable packet stream. It keeps the PSN window, places payloads in the
// order that the QP promises, and acknowledges. Its owner checks each packet, says where the
// payload goes, and does the work that had to wait for earlier packets.
#pragma once

#include <array>
#include <span>

#include "transport/receiver/acknowledger.hpp"
#include "wire/header_predictor.hpp"

namespace mrc::transport {

enum class Ordering : uint8_t {
  // An immediate completes only after all earlier data is in memory, and nothing else is ordered.
  // This is what the MRC specification asks for.
  kMrc,
  // This is the ordering that programs written for RC rely on, and adds two rules. The last
  // kOrderedTail bytes of a message appear after everything that was posted before them. And unless
  // the region has relaxed ordering, no packet overwrites the bytes of a packet with a higher PSN.
  kRc,
};

// The stream of responses has this PSN window at both ends.
constexpr uint32_t kResponseWindow = 4096;

class StreamReceiver : NonMovable {
 public:
  struct Parameters {
    uint32_t qpn;
    uint32_t path_mtu;
    wire::Psn first_psn;
    // The receiver accepts this many PSNs, counted from the first that it has not processed.
    uint32_t psn_window;
    Ordering ordering;
    // While this engine's receive ring is filling, `dynamic_mpr` lets SACKs shrink the sender's PSN
    // window, and `flow_control` lets them shrink its congestion window.
    bool dynamic_mpr;
    bool flow_control;
    wire::StreamId stream = wire::StreamId::kRequests;
  };

  // Where some of a payload goes.
  struct Target {
    uint8_t* start;
    uint32_t size;
    // The payload may overwrite the bytes of later packets.
    bool relaxed;
    // The payload is placed with non-temporal stores.
    bool streams;
  };
  // The targets of a payload in a scatter list.
  struct Scatter {
    std::span<const Target> targets() const { return {found.data(), count}; }

    size_t count = 0;
    std::array<Target, kMaxSges> found;
  };

  // A checked packet's part of its message. `address` is that of the packet's RETH.
  struct Payload {
    wire::Psn psn;
    std::span<const uint8_t> bytes;
    uint64_t address;
    uint32_t message_length;
    bool ends_message;
  };
  struct Deferred {
    // This is false, and nothing has changed, if the pool of records has no room for the packet.
    bool accepted;
    // This is null if the packet needs no record. The caller fills in the work that is left.
    DeferredWork* work;
  };

  // A run (see engine/receive_run.hpp) takes the packets of one SEND or response, in order, while
  // they lie in one element of its list. The message's last packet takes the usual way.
  struct Run {
    wire::Opcode opcode;
    // These two describe the next packet.
    uint64_t offset;
    Target target;
    uint32_t message_length;
    uint32_t room;
    uint32_t packets;
    wire::Psn before;
    // This is the last PSN with AckReq, or else `before`.
    wire::Psn ack_requested;
  };

  StreamReceiver(EngineShared& shared, Peer& peer, const Parameters& parameters);

  const Parameters& parameters() const { return parameters_; }
  ReceiveWindow& window() { return window_; }
  const ReceiveWindow& window() const { return window_; }
  Acknowledger& acknowledger() { return acknowledger_; }
  bool has_deferred_work() const { return !deferred_.empty(); }
  // Returns the payload bytes accepted so far, without duplicates.
  uint64_t bytes_received() const { return bytes_received_; }

  // Returns whether the packet is inside the window and has not arrived before. Otherwise the
  // packet is counted, and a duplicate is acknowledged.
  bool is_new(const wire::Packet& packet, path::Plane plane, Instant now);
  // Returns how long the payload at `offset` in a message must be, or -1 if no packet starts there.
  int64_t payload_size_at(uint64_t offset, uint32_t message_length) const;

  Target target_in(const MemoryRegion& region, uint64_t address, size_t size) const;
  // Finds the `size` bytes from `offset` on in `list`. Returns false unless the list has them all,
  // in regions of `domain` that may be written.
  bool find_targets(DomainId domain, SgeList list, uint64_t offset, size_t size,
                    Scatter& scatter) const;

  // These two functions place bytes of packet `psn` at once, and spare those of later packets
  // unless the target is relaxed.
  void write(wire::Psn psn, const Target& target, const uint8_t* source);
  void write(wire::Psn psn, const Scatter& scatter, const uint8_t* source);
  // Places the payload of a packet that is early, or that `has_work` which must wait. Of an early
  // packet, bytes that the ordering holds back are left in the record. `reason` applies unless the
  // packet is the expected one, which is always accepted.
  Deferred place_and_defer(const Payload& payload, std::span<const Target> targets, bool has_work,
                           Deferral reason);

  // These four act like Responder's for writes. `run` must have its opcode, offset and length.
  bool begin_run(const wire::Packet& model, DomainId domain, SgeList list, Run& run) const;
  bool fits_run(const Run& run, const wire::WriteFields& packet) const;
  void continue_run(Run& run, const wire::WriteFields& packet, path::Plane plane);
  void end_run(const Run& run, const wire::Packet& last, path::Plane plane);
  // Counts the packets of a run, except on their planes.
  void count_packets(uint32_t packets, uint64_t bytes) {
    shared_.counters.data_packets += packets;
    shared_.counters.data_bytes += bytes;
    bytes_received_ += bytes;
  }
  // Enters a packet that has been placed or deferred in the window. Returns whether the caller must
  // now call advance(). In any case the caller then calls Acknowledger::on_new().
  bool record(const wire::Packet& packet, path::Plane plane, bool ends_message);
  // Moves the window past the packets that have arrived without a gap. `finish` is called for each
  // of their records, and stops the window by returning false.
  template <typename Finish>
  void advance(Finish finish) {
    while (window_.expected_has_arrived()) {
      for (DeferredWork* work = deferred_.front();
           work != nullptr && work->psn == window_.expected(); work = deferred_.front()) {
        if (!finish(*work)) return;
        deferred_.pop_front();
      }
      window_.advance();
    }
  }

  // Asks the sender for a packet again later, because there was no room for it.
  void turn_away(const wire::Packet& packet, path::Plane plane);
  // Asks the sender for a packet again, because a congested switch cut off its payload.
  void on_trimmed(const wire::Packet& packet, path::Plane plane);
  // Answers a reliability probe with SACKs.
  void on_probe(const wire::Packet& packet, path::Plane plane, Instant now) {
    acknowledger_.set_time(now);
    acknowledger_.on_probe(packet, plane);
  }

 private:
  // Returns how many bytes at the end of an early packet must wait for all earlier packets. The
  // payload's target ends at `end`.
  size_t tail_size(const Payload& payload, const uint8_t* end) const;

  EngineShared& shared_;
  Parameters parameters_;
  ReceiveWindow window_;
  Acknowledger acknowledger_;
  DeferredList deferred_;
  uint64_t bytes_received_ = 0;
};

}  // namespace mrc::transport
