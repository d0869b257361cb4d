#pragma once

#include <cstdint>
#include <optional>

#include "base/time.hpp"

namespace mrc::congestion {

// NSCC's parameters, where they are not to follow from the network. Sizes are in bytes.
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

// What a device is told about its network and its host.
struct CcSettings {
  bool fixed = false;                // the window stays at its cap
  std::optional<uint32_t> window;    // in place of the computed cap
  std::optional<Duration> base_rtt;  // of the longest path; without it, the least that is measured
  Duration host_delay = 50us;  // what software adds to a round trip, and by how much that varies
  bool trimming = false;       // whether the switches trim
  double bytes_per_second = 12.5e9;   // all planes together
  uint32_t least_cap_per_plane = 64;  // in packets: four bursts
  uint32_t ack_interval = 64 << 10;   // bytes of payload
  Tuning tuning;
};

// Network-signal congestion control (Ultra Ethernet 1.0, section 3.6.13): one window for all of a
// QP's paths, which follows ECN marks and queueing delay. Sizes are nominal (wire::nominal_size).
class Nscc {
 public:
  struct Feedback {
    std::optional<Duration> round_trip;  // without the responder's service time
    bool marked = false;
    uint8_t penalty = 0;
    bool restore = false;
  };

  Nscc(const CcSettings& settings, unsigned planes, uint32_t packet_size);

  // The window keeps its size, as far as they allow.
  void apply(const CcSettings& settings);

  bool has_room(uint32_t after_sending = 0) const {
    return in_flight_ + after_sending < room_below_;
  }
  uint32_t window() const { return static_cast<uint32_t>(window_); }
  Duration base_rtt() const { return from_nanoseconds(base_); }
  Duration target_delay() const { return from_nanoseconds(target_); }

  void on_sent(uint32_t bytes) { in_flight_ += bytes; }
  // It has arrived, or is known to be gone.
  void on_left_network(uint32_t bytes) { in_flight_ -= bytes; }
  void on_delivered(uint32_t bytes) { unreported_ += bytes; }

  // A SACK, after the deliveries that it shows.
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
  void fulfil(Instant now);

  uint32_t in_flight_ = 0;
  uint32_t room_below_ = 0;
  uint32_t unreported_ = 0;

  // Times are in nanoseconds.
  CcSettings settings_;
  double packet_;
  double least_cap_;
  double base_ = 0;
  bool base_is_known_;
  double target_ = 0;
  double scale_ = 0;  // the bandwidth-delay product over that of 100 Gb/s and 12 µs
  double cap_ = 0;

  double window_ = 0;
  double saved_ = 0;
  double average_delay_ = 0;
  double increase_ = 0;
  double batch_ = 0;
  double fast_bytes_ = 0;
  Instant last_adjustment_ = kLongAgo;
  Instant last_decrease_ = kLongAgo;

  double achieved_ = 0;
  double ignored_ = 0;
  double to_ignore_ = 0;
  std::optional<Instant> adaptation_due_;
  bool adaptation_armed_ = false;
};

}  // namespace mrc::congestion
