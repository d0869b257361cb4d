// The input of a simulation, as read from a scenario file: a fabric, the flows that cross it, and
// the faults that occur. docs/simulator.md describes the file.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "fabric/fabric.hpp"

namespace mrc::sim {

// The writes that one QP sends from one host to another.
struct FlowPlan {
  // A flow's bytes are divided into messages of this size. A message is sent as one write or as
  // several, and no write spans two messages.
  static constexpr uint64_t kMessage = 1 << 20;
  static constexpr uint64_t kEndlessSize = uint64_t{1} << 56;

  // Returns the most writes that may be outstanding.
  size_t depth() const { return posted / kMessage + 2; }
  // Returns the length of the write to post now, or 0. The flow has posted `offset` bytes and
  // completed `completed`, and has `writes` outstanding. `fed_by` has delivered `available` bytes.
  uint64_t next_write(uint64_t offset, uint64_t completed, size_t writes,
                      uint64_t available) const {
    const uint64_t end =
        std::min(size.value_or(kEndlessSize), fed_by ? head_start + available : kEndlessSize);
    if (offset - completed >= posted || writes >= depth()) return 0;
    return std::min({end - offset, kMessage - offset % kMessage, posted});
  }

  // `from` and `to` are hosts' numbers in the fabric.
  uint32_t from;
  uint32_t to;
  std::optional<uint64_t> size;  // Without a size in bytes, the flow lasts until the run ends.
  // The flow begins this long after the start of the run.
  Duration start;
  // The flow posts another write whenever fewer than this many bytes are posted and not yet
  // complete.
  uint64_t posted;
  // Only the flows of a ring all-reduce have `fed_by`. It is the index in Scenario::flows of the
  // flow that writes to this flow's sender. This flow may send `head_start` bytes, plus as many as
  // that flow has delivered.
  std::optional<size_t> fed_by;
  uint64_t head_start = 0;
};

// A host that cannot receive as fast as its links deliver, like a software NIC on a busy core.
// Frames wait in its ports' receive rings, and a full ring drops new frames.
struct SlowHost {
  // This is the host's number in the fabric.
  uint32_t host;
  // The host takes frames from all its rings together at this rate, headers included.
  double bits_per_second;
  // Each port's receive ring holds this many frames.
  uint32_t ring;
};

// NCCL takes up to this many QPs for a connection.
constexpr uint32_t kMostRoceQps = 128;

// The [roce] section, which docs/roce.md explains. Sizes are in bytes.
struct RoceSettings {
  uint32_t qps = 1;
  bool pfc = true;
  bool dcqcn = true;
  Duration convergence = 50ms;
  Duration timeout = 1ms;
  double buffer = 0;
  double ecn_from = 0;
  double ecn_to = 0;
  Duration cnp_interval = 50us;
  Duration cut_interval = 50us;
  Duration rate_timer = 55us;
};

struct Scenario {
  std::string title;
  // The report prints this text, which cites published results for comparison.
  std::string context;
  uint64_t seed = 1;
  // The run ends when every flow is done or, if that is sooner, after this time.
  std::optional<Duration> duration;
  // Goodput is sampled at this interval, by default 5 us. The interval doubles as needed in a long
  // run.
  std::optional<Duration> sample;

  fabric::Fabric fabric;
  // The file has this many planes for each one of `fabric` (see fabric::merge_planes()).
  uint32_t merged_planes = 1;
  RoceSettings roce;
  transport::Settings host_settings;  // All hosts use these settings, each with its own address.
  uint8_t mpr = 32;                   // The maximum PSN range (MPR) is in units of 128 packets.
  std::vector<FlowPlan> flows;
  std::vector<SlowHost> slow_hosts;
  std::vector<fabric::Fault> faults;
  // If this is set, every host sends the loop probes of `mrc map`, which pass through switches and
  // return to their sender.
  bool maps = false;
};

enum class Transport : uint8_t {
  kMrc,
  // This is MRC with one ECMP path for each QP. It and kRoce run on the merged planes.
  kBaseline,
  kRoce,
};

// Changes that the command line makes to a scenario.
struct Variation {
  std::optional<uint64_t> seed;
  double scale = 1;  // Every flow's size is multiplied by this factor.
  bool without_faults = false;
  Transport transport = Transport::kMrc;
  std::optional<uint32_t> roce_qps;
};

// Throws an Error that names the file, the line and the cause if the file is invalid, or if the
// simulation would not fit in memory.
Scenario read_scenario(const std::string& path, const Variation& variation);

// Returns a scenario in which every host sends the loop probes of `mrc map` for `duration`, and
// nothing else.
Scenario mapping_scenario(const fabric::Fabric& fabric, std::vector<fabric::Fault> faults,
                          Duration duration);

}  // namespace mrc::sim
