// What the flows of a run have delivered, and when. MRC and the RoCEv2 model both report through
// this class, so their figures mean the same. All times count from the start of the run.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/checked_json.hpp"
#include "fabric/network.hpp"
#include "sim/scenario.hpp"

namespace mrc::sim {

// A time series of byte counts. Whenever there would be more than `most` intervals, neighbouring
// intervals are merged in pairs, so a long run takes no more memory. `most` must be even.
class Series {
 public:
  explicit Series(Duration interval, size_t most) : interval_(interval), most_(most) {}

  void add(Duration time, uint64_t bytes) {
    extend_to(time);
    bytes_[static_cast<size_t>(time / interval_)] += bytes;
  }
  // Adds empty intervals until the series covers `time`.
  void extend_to(Duration time);
  Duration interval() const { return interval_; }
  const std::vector<uint64_t>& bytes() const { return bytes_; }

 private:
  Duration interval_;
  size_t most_;
  std::vector<uint64_t> bytes_;
};

inline double microseconds(Duration time) { return static_cast<double>(time.count()) / 1e3; }

class Progress {
 public:
  // A link is one direction of a cable. Its number is twice the cable's, plus 1 towards the hosts.
  struct Links {
    std::function<const fabric::Network::Load&(size_t link)> load;
    // Returns whether any flow met the fault on that link, or had to avoid it.
    std::function<bool(size_t link, const fabric::Fault& fault)> was_crossed;
    // Adds what only this transport knows to the link's entry.
    std::function<void(size_t link, OrderedJson& entry)> annotate;
  };

  explicit Progress(const Scenario& scenario);

  // A `flow` is an index in Scenario::flows. Each payload byte is delivered once.
  void on_delivered(size_t flow, uint64_t bytes, Duration now);
  // The sender's last write has completed.
  void on_finished(size_t flow, Duration now);
  // The other flows go on, unless they are in one ring with this flow and so depend on it.
  void on_failed(size_t flow, const char* cause);

  bool has_ended(size_t flow) const { return flows_[flow].has_ended; }
  bool is_over() const { return ended_ == flows_.size(); }
  // Returns the flow that passes on what this one delivers, in a ring all-reduce.
  std::optional<size_t> next_in_ring(size_t flow) const { return flows_[flow].next_in_ring; }
  // Returns the flows in the order of their starts.
  std::vector<size_t> starting_order() const;

  // Returns the part of `mrc sim --json` that both transports share, for a run that lasted until
  // `end`. Times are in microseconds, and rates are in Gb/s of payload.
  OrderedJson describe(Duration end, const Links& links);

 private:
  struct Record {
    uint64_t bytes = 0;
    // This is the flow's start until something is delivered.
    Duration last_delivery{};
    std::optional<Duration> finished_at;
    const char* failure = nullptr;
    bool has_ended = false;
    std::optional<size_t> next_in_ring;
    std::optional<Series> series;
  };

  void end_flow(size_t flow);
  void note_stall(const Record& flow, Duration now);
  OrderedJson describe_flows(Duration until);
  OrderedJson describe_faults(Duration end, const Links& links) const;
  OrderedJson describe_links(Duration time, const Links& links) const;

  const Scenario& scenario_;
  Series goodput_;
  std::vector<Record> flows_;
  size_t ended_ = 0;
  Duration last_delivery_{};
  Duration first_fault_ = Duration::max();
  // This is the longest time since `first_fault_` in which some unfinished flow delivered nothing.
  Duration stall_{};
};

}  // namespace mrc::sim
