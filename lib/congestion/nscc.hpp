// Network-signal congestion control (NSCC; Ultra Ethernet 1.0, section 3.6.13), the algorithm that
// limits the bytes that a QP has in flight.
//
// One congestion window covers all of the QP's paths. Each selective acknowledgement (SACK) says
// whether a packet was ECN-marked, and gives its queueing delay, which is its round trip minus the
// base round trip (that of empty queues). The window responds as follows:
//
//              Delay below the target          Delay at or above the target
//   Unmarked   proportional or fast increase   fair increase
//   Marked     no change                       multiplicative decrease
//
// The proportional increase is larger the further the delay is below the target. Tuning describes
// the other responses. The window also shrinks by the size of each packet that is lost, or is
// trimmed (a congested switch cuts off the payload).
//
// Under heavy congestion, "quick adapt" cuts the window to the bytes that were delivered in the
// last quick adapt period. That period lasts the base round trip plus the target delay, and the cut
// is made on a SACK or trim once the period is over.
//
// The window starts at its upper limit, the "cap", which by default is 1.5 times the
// bandwidth-delay product (BDP). Packet sizes include headers, as wire::nominal_size() counts them.
#pragma once

#include <cstdint>
#include <optional>

#include "base/time.hpp"

namespace mrc::congestion {

// NSCC's parameters, under the specification's names. An empty field gets a default that suits the
// line rate, the round trip and the packet size. Sizes are in bytes.
struct Tuning {
  bool quick_adapt = true;
  // Quick adapt acts only if its period delivered fewer bytes than the cap divided by 2^qa_gate.
  uint8_t qa_gate = 3;
  // A multiplicative decrease takes gamma * (delay - target) / delay of the window, where `delay`
  // is the average queueing delay. There is at most one such decrease per base round trip.
  double gamma = 0.8;
  // One multiplicative decrease leaves at least this share of the window.
  double max_md_jump = 0.5;
  // The window grows by this much in each `adjust_period`, for fairness.
  std::optional<double> eta;
  // The fair increase adds fi / window for each acknowledged byte, so the window grows by about
  // `fi` bytes per round trip.
  std::optional<double> fi;
  // The fast increase adds `fi_scale` bytes to the window for each acknowledged byte. It starts
  // when a whole window has been acknowledged with almost no queueing delay. `fi` plays no part in
  // it.
  std::optional<double> fi_scale;
  // Fair and proportional increases are summed, and are added to the window after `adjust_bytes`
  // acknowledged bytes or after `adjust_period`, whichever comes first. The default period is the
  // base round trip plus `host_delay`. Quick adapt does not use this period.
  std::optional<double> adjust_bytes;
  std::optional<Duration> adjust_period;
  // A queueing delay above this threshold can start quick adapt, as a trim does. The default is
  // four times the target delay or, if the switches trim, no threshold.
  std::optional<Duration> qa_threshold;
  // NSCC steers the queueing delay towards this value.
  std::optional<Duration> target_delay;
};

// What congestion control is told about the network and the host.
struct CcSettings {
  bool fixed = false;              // If set, the window stays at its cap.
  std::optional<uint32_t> window;  // If given, this many bytes replace the computed cap.
  // This is the round trip of the fabric's longest path with empty queues, and sets the target
  // delay. A QP's own base round trip starts at this value, and falls to any shorter round trip
  // that the QP measures. If no value is given, the least measured round trip serves for both.
  std::optional<Duration> base_rtt;
  // This is the time that the hosts' software adds to a round trip. It is added to the base round
  // trip in the BDP. It is added to the target delay too, so that the software's jitter is not
  // taken for queueing.
  Duration host_delay = 50us;
  // Set this if the switches trim packets. The default target delay then counts 3/4 of the base
  // round trip instead of all of it.
  bool trimming = false;
  double bytes_per_second = 12.5e9;  // This is the line rate of all ports together.
  // The computed cap allows at least this many packets per port, because software sends in bursts
  // even where the BDP is small. The default is four bursts.
  uint32_t least_cap_per_plane = 64;
  // The responder sends a SACK at the latest after this many bytes of payload.
  uint32_t ack_interval = 64 << 10;
  Tuning tuning;
};

class Nscc {
 public:
  // What one SACK reports.
  struct Feedback {
    // This excludes the time that the packet spent in the responder. If it is empty, the average
    // queueing delay stands in for this SACK's delay.
    std::optional<Duration> round_trip;
    bool marked = false;  // The SACK echoes an ECN mark.
    // The responder asks for a cut of the window, in 128ths of the acknowledged bytes.
    uint8_t penalty = 0;
    // The responder lets the window return to the size that it had before the penalties.
    bool restore = false;
  };

  // `planes` is the number of ports. `packet_size` is the nominal size of a full packet, which is
  // also the smallest window.
  Nscc(const CcSettings& settings, unsigned planes, uint32_t packet_size);

  // Adopts new settings. The window keeps its size, as far as the new settings allow.
  void apply(const CcSettings& settings);

  // Whether the window allows a full packet, once a further `after_sending` bytes have been sent.
  bool has_room(uint32_t after_sending = 0) const {
    return in_flight_ + after_sending < room_below_;
  }
  // Returns how many packets of `size` bytes can be sent with has_room() staying true.
  size_t room_for(uint32_t size) const {
    return has_room() ? (room_below_ - 1 - in_flight_) / size : 0;
  }
  uint32_t window() const { return static_cast<uint32_t>(window_); }
  // Returns whether the window allows only one packet.
  bool is_least() const { return window_ < 2 * packet_; }
  // Overrides the window's size. The Pacer decides that size while it is active.
  void set_packets(uint32_t packets) { set_window(packets * packet_); }
  uint32_t in_flight() const { return in_flight_; }
  Duration base_rtt() const { return from_nanoseconds(base_); }
  Duration target_delay() const { return from_nanoseconds(target_); }

  void on_sent(uint32_t bytes) { in_flight_ += bytes; }
  // Call this when a packet has arrived or is known to be lost. It only frees room in the window,
  // so also call on_delivered(), on_trim() or on_loss() to adjust the window's size.
  void on_left_network(uint32_t bytes) { in_flight_ -= bytes; }
  // Counts bytes that have arrived, for the next on_feedback() to act on.
  void on_delivered(uint32_t bytes) { unreported_ += bytes; }

  // Call this for each SACK, after on_delivered() for the packets that the SACK acknowledges. The
  // feedback is ignored if no bytes were delivered since the last call.
  void on_feedback(const Feedback& feedback, Instant now);
  // In on_trim() and on_loss(), `bytes` is the packet's size when it was sent.
  void on_trim(uint32_t bytes, Instant now);
  void on_loss(uint32_t bytes);

 private:
  static Duration from_nanoseconds(double time) { return Duration(static_cast<int64_t>(time)); }

  double adjust_period() const;
  // Sets the base round trip, and derives the target delay, the gains and the cap.
  void set_base(double round_trip);
  void set_window(double bytes);
  void apply_penalty(const Feedback& feedback, double bytes);
  // `signalled` means an ECN mark or a trim. Returns true if the caller must leave the window
  // alone, because quick adapt has just cut the window, or an earlier cut already covers the
  // signal.
  bool quick_adapt(bool signalled, double delay, Instant now);
  // increase() applies a fast increase at once. It adds the other kinds to `increase_`, which
  // apply_increase() later moves into the window.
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
  // are in nanoseconds. `packet_` is the size of a full packet, and `base_` is the base round trip,
  // which is a guess until `base_is_known_` is set.
  double packet_;
  double least_cap_;
  double base_ = 0;
  bool base_is_known_;
  double target_ = 0;
  // The default increases are proportional to this ratio of the BDP to that of the specification's
  // reference network, 100 Gb/s and 12 µs.
  double scale_ = 0;
  double cap_ = 0;

  double window_ = 0;
  double saved_ = 0;  // This is the window from before the responder's penalties, or 0.
  double average_delay_ = 0;
  // For each SACK, this sums the acknowledged bytes times the growth per round trip that the SACK
  // calls for. A round trip acknowledges one window, so apply_increase() grows the window by
  // `increase_` / `window_` bytes.
  double increase_ = 0;
  // This counts the bytes acknowledged since `increase_` was last emptied.
  double batch_ = 0;
  // This counts the consecutive bytes that were acknowledged with almost no queueing delay.
  double fast_bytes_ = 0;
  Instant last_adjustment_ = kLongAgo;
  Instant last_decrease_ = kLongAgo;

  // The remaining fields are the state of quick_adapt(). `achieved_` counts the bytes delivered in
  // the current quick adapt period, which ends at `adaptation_due_`.
  double achieved_ = 0;
  // `to_ignore_` is the bytes that were in flight at the last cut, and `ignored_` counts the bytes
  // delivered, trimmed or lost since. Until `ignored_` catches up, marks and trims are ignored,
  // because they describe the window from before the cut.
  double ignored_ = 0;
  double to_ignore_ = 0;
  std::optional<Instant> adaptation_due_;
  // If set, quick adapt cuts the window at the end of the next period that delivers too little (see
  // `qa_gate`), whatever the delay. A trim sets this flag, and only a cut clears it.
  bool adaptation_armed_ = false;
};

}  // namespace mrc::congestion
