// Network-signal congestion control (NSCC; Ultra Ethernet 1.0, section 3.6.13), the algorithm that
// limits the bytes that a QP has in flight.
//
// One window covers all of the QP's paths. The window follows the ECN marks and the queueing delay
// that selective acknowledgements (SACKs) report. It also shrinks when a packet is lost, or is
// trimmed (a congested switch cuts off the payload). Packet sizes are nominal sizes
// (wire::nominal_size), not payload sizes.
#pragma once

#include <cstdint>
#include <optional>

#include "base/time.hpp"

namespace mrc::congestion {

// NSCC's parameters, under the specification's names. An empty field is derived from the network's
// speed and round-trip time. Sizes are in bytes.
struct Tuning {
  bool quick_adapt = true;
  uint8_t qa_gate = 3;
  double gamma = 0.8;
  double max_md_jump = 0.5;
  std::optional<double> eta;
  std::optional<double> fi;
  std::optional<double> fi_scale;
  std::optional<double> adjust_bytes;
  std::optional<Duration> adjust_period;
  std::optional<Duration> qa_threshold;
  std::optional<Duration> target_delay;
};

// What congestion control is told about the network and the host.
struct CcSettings {
  bool fixed = false;              // If set, the window stays at its cap.
  std::optional<uint32_t> window;  // If given, this many bytes replace the computed cap.
  // This is the round trip of the longest path with empty queues. If it is not given, the least
  // measured round trip is used.
  std::optional<Duration> base_rtt;
  // This is what software adds to a round trip, and also by how much that varies.
  Duration host_delay = 50us;
  bool trimming = false;             // This says whether the switches trim packets.
  double bytes_per_second = 12.5e9;  // This is the line rate of all ports together.
  // The computed cap allows at least this many packets per port. The default is four bursts.
  uint32_t least_cap_per_plane = 64;
  uint32_t ack_interval = 64 << 10;  // The responder sends a SACK after this many bytes of payload.
  Tuning tuning;
};

class Nscc {
 public:
  struct Feedback {
    std::optional<Duration> round_trip;  // The responder's service time is not included.
    bool marked = false;                 // The SACK echoes an ECN mark.
    uint8_t penalty = 0;   // The responder asks for a cut, in 128ths of the acknowledged bytes.
    bool restore = false;  // The responder allows the window from before its penalties.
  };

  Nscc(const CcSettings& settings, unsigned planes, uint32_t packet_size);

  // Adopts new settings. The window keeps its size, as far as the new settings allow.
  void apply(const CcSettings& settings);

  bool has_room(uint32_t after_sending = 0) const {
    return in_flight_ + after_sending < room_below_;
  }
  uint32_t window() const { return static_cast<uint32_t>(window_); }
  Duration base_rtt() const { return from_nanoseconds(base_); }
  Duration target_delay() const { return from_nanoseconds(target_); }

  void on_sent(uint32_t bytes) { in_flight_ += bytes; }
  // Call this when a packet has arrived or is known to be lost.
  void on_left_network(uint32_t bytes) { in_flight_ -= bytes; }
  void on_delivered(uint32_t bytes) { unreported_ += bytes; }

  // Call this for each SACK, after on_delivered() for the packets that the SACK acknowledges.
  void on_feedback(const Feedback& feedback, Instant now);
  void on_trim(uint32_t bytes, Instant now);
  void on_loss(uint32_t bytes);

 private:
  static Duration from_nanoseconds(double time) { return Duration(static_cast<int64_t>(time)); }

  double adjust_period() const;
  void set_base(double round_trip);
  void set_window(double bytes);
  void apply_penalty(const Feedback& feedback, double bytes);
  bool quick_adapt(bool signalled, double delay, Instant now);
  void increase(double bytes, double delay);
  void decrease(Instant now);
  void apply_increase(Instant now);

  uint32_t in_flight_ = 0;
  uint32_t room_below_ = 0;
  uint32_t unreported_ = 0;

  // The times below that are doubles are in nanoseconds.
  CcSettings settings_;
  double packet_;
  double least_cap_;
  double base_ = 0;
  bool base_is_known_;
  double target_ = 0;
  // This is the bandwidth-delay product, relative to that of 100 Gb/s and 12 µs.
  double scale_ = 0;
  double cap_ = 0;

  double window_ = 0;
  double saved_ = 0;  // This is the window from before the responder's penalties, or 0.
  double average_delay_ = 0;
  double increase_ = 0;
  double batch_ = 0;
  double fast_bytes_ = 0;
  Instant last_adjustment_ = kLongAgo;
  Instant last_decrease_ = kLongAgo;

  // The remaining fields are the state of quick_adapt().
  double achieved_ = 0;
  double ignored_ = 0;
  double to_ignore_ = 0;
  std::optional<Instant> adaptation_due_;
  bool adaptation_armed_ = false;
};

}  // namespace mrc::congestion
