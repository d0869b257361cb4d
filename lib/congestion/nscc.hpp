// Network-signal congestion control (NSCC; Ultra Ethernet 1.0, section 3.6.13), the algorithm that
// limits the bytes that a QP has in flight.
//
// One congestion window covers all of the QP's paths. The window follows the ECN marks and the
// queueing delay that selective acknowledgements (SACKs) report. It also shrinks when a packet is
// lost, or is trimmed (a congested switch cuts off the payload). The window never exceeds a "cap",
// by default 1.5 times the bandwidth-delay product. Packet sizes include headers, as
// wire::nominal_size() counts them.
#pragma once

#include <cstdint>
#include <optional>

#include "base/time.hpp"

namespace mrc::congestion {

// NSCC's parameters, under the specification's names. An empty field is derived from the network's
// speed and round-trip time. Sizes are in bytes.
struct Tuning {
  bool quick_adapt = true;
  // Quick adapt acts only if a period delivered less than the cap divided by 2^qa_gate.
  uint8_t qa_gate = 3;
  // This is the gain of the multiplicative decrease.
  double gamma = 0.8;
  // One multiplicative decrease leaves at least this share of the window.
  double max_md_jump = 0.5;
  // The window grows by this much in each `adjust_period`, for fairness.
  std::optional<double> eta;
  // This is the fair increase, for unmarked packets whose delay is at or above the target.
  std::optional<double> fi;
  // This is the gain of the fast increase, for when a whole window has seen no queueing.
  std::optional<double> fi_scale;
  // Increases are summed, and are applied after this many acknowledged bytes or after this period.
  std::optional<double> adjust_bytes;
  std::optional<Duration> adjust_period;
  // A queueing delay above this threshold can start quick adapt, as a trim does.
  std::optional<Duration> qa_threshold;
  // NSCC steers the queueing delay towards this value.
  std::optional<Duration> target_delay;
};

// What congestion control is told about the network and the host.
struct CcSettings {
  bool fixed = false;              // If set, the window stays at its cap.
  std::optional<uint32_t> window;  // If given, this many bytes replace the computed cap.
  // This is the round trip of the longest path with empty queues. If it is not given, the least
  // measured round trip is used.
  std::optional<Duration> base_rtt;
  // This is the time that the hosts' software adds to a round trip. The same figure serves as the
  // jitter of that time, so it is added to the target delay too.
  Duration host_delay = 50us;
  bool trimming = false;             // This says whether the switches trim packets.
  double bytes_per_second = 12.5e9;  // This is the line rate of all ports together.
  // The computed cap allows at least this many packets per port, because software sends in bursts
  // even where the bandwidth-delay product is small. The default is four bursts.
  uint32_t least_cap_per_plane = 64;
  uint32_t ack_interval = 64 << 10;  // The responder sends a SACK after this many bytes of payload.
  Tuning tuning;
};

class Nscc {
 public:
  struct Feedback {
    std::optional<Duration> round_trip;  // The responder's service time is not included.
    bool marked = false;                 // The SACK echoes an ECN mark.
    // The responder asks for a cut of the window, in 128ths of the acknowledged bytes.
    uint8_t penalty = 0;
    // The responder lets the window return to the size that it had before the penalties.
    bool restore = false;
  };

  // `packet_size` is the nominal size of a full packet, which is also the smallest window.
  Nscc(const CcSettings& settings, unsigned planes, uint32_t packet_size);

  // Adopts new settings. The window keeps its size, as far as the new settings allow.
  void apply(const CcSettings& settings);

  // Whether the window allows a full packet, once a further `after_sending` bytes have been sent.
  bool has_room(uint32_t after_sending = 0) const {
    return in_flight_ + after_sending < room_below_;
  }
  uint32_t window() const { return static_cast<uint32_t>(window_); }
  Duration base_rtt() const { return from_nanoseconds(base_); }
  Duration target_delay() const { return from_nanoseconds(target_); }

  void on_sent(uint32_t bytes) { in_flight_ += bytes; }
  // Call this when a packet has arrived or is known to be lost. It only frees room in the window,
  // so also call on_delivered(), on_trim() or on_loss() to adjust the window's size.
  void on_left_network(uint32_t bytes) { in_flight_ -= bytes; }
  // Counts bytes that have arrived, for the next on_feedback() to act on.
  void on_delivered(uint32_t bytes) { unreported_ += bytes; }

  // Call this for each SACK, after on_delivered() for the packets that the SACK acknowledges.
  void on_feedback(const Feedback& feedback, Instant now);
  void on_trim(uint32_t bytes, Instant now);
  void on_loss(uint32_t bytes);

 private:
  static Duration from_nanoseconds(double time) { return Duration(static_cast<int64_t>(time)); }

  double adjust_period() const;
  // Sets the base round trip, and derives the target delay, the gains and the cap.
  void set_base(double round_trip);
  void set_window(double bytes);
  void apply_penalty(const Feedback& feedback, double bytes);
  // `signalled` means an ECN mark or a trim. Returns true if the caller must not act on the signal.
  bool quick_adapt(bool signalled, double delay, Instant now);
  // increase() mostly adds to `increase_`, which apply_increase() later moves into the window.
  void increase(double bytes, double delay);
  void decrease(Instant now);
  void apply_increase(Instant now);

  uint32_t in_flight_ = 0;
  // A full packet fits while `in_flight_` is below this value.
  uint32_t room_below_ = 0;
  // These bytes were delivered since the last on_feedback().
  uint32_t unreported_ = 0;

  CcSettings settings_;
  // Of the doubles below, sizes are in bytes, and times (`base_`, `target_` and `average_delay_`)
  // are in nanoseconds.
  double packet_;
  double least_cap_;
  double base_ = 0;
  bool base_is_known_;
  double target_ = 0;
  // The gains grow with this ratio of the bandwidth-delay product to that of the specification's
  // reference network, 100 Gb/s and 12 µs.
  double scale_ = 0;
  double cap_ = 0;

  double window_ = 0;
  double saved_ = 0;  // This is the window from before the responder's penalties, or 0.
  double average_delay_ = 0;
  // This is the pending growth, multiplied by the window. `batch_` counts the bytes behind it.
  double increase_ = 0;
  double batch_ = 0;
  // This counts the consecutive bytes that were acknowledged with almost no queueing delay.
  double fast_bytes_ = 0;
  Instant last_adjustment_ = kLongAgo;
  Instant last_decrease_ = kLongAgo;

  // The remaining fields are the state of quick_adapt(). `achieved_` counts the bytes delivered in
  // the period that ends at `adaptation_due_`. After a cut, signals are ignored until `ignored_`
  // reaches `to_ignore_`, the bytes that were then in flight. A trim sets `adaptation_armed_`.
  double achieved_ = 0;
  double ignored_ = 0;
  double to_ignore_ = 0;
  std::optional<Instant> adaptation_due_;
  bool adaptation_armed_ = false;
};

}  // namespace mrc::congestion
