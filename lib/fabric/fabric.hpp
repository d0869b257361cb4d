// The description of a fabric, as read from a fabric file: the topology, link speeds and delays,
// switch queues and injected faults. `mrc plan`, the simulator (`mrc sim`) and the software switch
// (`mrc switch`) all start from this description. docs/fabric.md lists the keys, and
// topology/topology.hpp explains planes and the switch tiers T0 to T2.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/table_reader.hpp"
#include "link/settings.hpp"
#include "topology/topology.hpp"

namespace mrc::fabric {

using path::Cable;
using path::Node;
using path::Tier;
using path::Topology;

// The queues of every switch egress port. Sizes are in bytes, and shrink in proportion on a link
// that a kRate fault slows down. With `trimming`, a full data queue cuts a packet down to its
// headers instead of dropping it.
struct Queues {
  // This is the size of the data queue. Acknowledgements and trimmed packets have a queue of twice
  // this size, which is served first.
  uint32_t data = 0;
  // The chance of an ECN mark rises from 0 to 1 between these two lengths of the data queue.
  uint32_t ecn_from = 0;
  uint32_t ecn_to = 0;
  // Unless this is set, a port that leads to a host marks no packets.
  bool last_hop_ecn = false;
  bool trimming = true;
};

struct Fabric {
  Topology topology;
  path::Routing routing{.mode = path::RoutingMode::kSrv6};
  double bits_per_second = 100e9;  // Every link has this speed.
  // These are the one-way delays of a cable to a host, and of a cable between two switches.
  Duration host_link_delay = 1us;
  Duration switch_link_delay = 1us;
  Queues queues;
  // These are the PCI addresses or interface names that `mrc plan` writes into every host's config,
  // one for each plane. The list may be empty.
  std::vector<std::string> host_ports;

  // Returns the number of switches in all planes.
  uint64_t switches() const {
    return topology.planes * (uint64_t{topology.count(Tier::kT0)} + topology.count(Tier::kT1) +
                              topology.count(Tier::kT2));
  }
  // Returns the bytes that the largest write packet takes on a link, with the preamble, FCS and
  // gap.
  uint32_t wire_frame_size() const;
  // Returns the round trip of the largest write packet and its acknowledgement, on the longest
  // path, with empty queues.
  Duration base_rtt() const;
  // Returns a host's transport settings, except for `links`, the MAC addresses for each plane,
  // which the caller must fill in.
  transport::Settings settings_of(uint32_t host) const;
};

// The preamble, the FCS and the inter-frame gap add this many bytes to each frame.
constexpr uint32_t kFrameGap = 24;

// Reads the [fabric] and [switch] sections. Throws an Error that names the file, the line and the
// cause.
Fabric read_fabric(const config::TableReader& file);
// Does the same as read_fabric(), from the text of a file. The text may also have [[fault]]
// sections, which are ignored.
Fabric parse_fabric(std::string_view text);

// A fault that is injected on some of the fabric's cables.
struct Fault {
  enum class Kind : uint8_t {
    kDown,    // Hosts see that their link is down, and ECMP leaves the link out.
    kSilent,  // The link appears to be up, but drops everything.
    kFlap,    // The link is silent for one period, works for the next, and so on.
    kLoss,    // The link drops each frame with the probability `value`.
    kRate,    // The link runs at `value` bits per second.
  };
  // The direction of travel that the fault affects: kUp is away from the hosts, and kDown is
  // towards them. A host sees its link go down only if the direction towards the host is affected.
  enum class Direction : uint8_t { kBoth, kUp, kDown };

  // `target` is the name that the user gave, and `cables` is what cables_named() returns for it.
  // Network needs `cables` in ascending order.
  std::string target;
  std::vector<size_t> cables;
  Kind kind = Kind::kSilent;
  Direction direction = Direction::kBoth;
  // Only kLoss and kRate have a value.
  double value = 0;
  // The fault lasts from `at` to `until`, counted from the start of the run. Without `until`, the
  // fault never ends. Only kFlap has a period.
  Duration at{};
  std::optional<Duration> until;
  Duration period = 1ms;

  // Returns a phrase for reports, such as "p0.t1.3 is down".
  std::string describe() const;
  // Returns whether the link loses every frame while the fault holds.
  bool kills() const { return kind <= Kind::kFlap; }
  bool affects(bool downwards) const {
    return direction != (downwards ? Direction::kUp : Direction::kDown);
  }
  // In these two, a flap holds only during its silent periods. `time` counts as `at` does.
  bool holds_at(Duration time) const;
  // Returns when a fault that has begun next starts or stops to hold.
  std::optional<Duration> next_change(Duration time) const;
};

// What the faults in force do to one direction of a cable.
struct LinkCondition {
  // `bits_per_second` is the speed of a healthy link.
  void add(const Fault& fault, double bits_per_second);

  // A dead link loses every frame. If it also `looks_down`, the hosts and switches know that it
  // does.
  bool dead = false;
  bool looks_down = false;
  // This is the probability that a frame is lost.
  float loss = 0;
  float speed = 1;  // This is a share of the fabric's speed. The queues shrink with it.
};

// Turns the fabric into one plane of the planes' summed speed, which has the same host bandwidth
// and bisection, and the same buffer space. Each fault moves to the same links of that plane.
void merge_planes(Fabric& fabric, std::vector<Fault>& faults);

// Returns the cables of a plane ("p0"), a switch ("p0.t1.3"), a host's port ("p0.h5") or a link
// ("p0.t0.2-t1.3"), by their numbers (Topology::number_of) in ascending order. A * in the name
// stands for any number. The list is empty if the name matches nothing.
std::vector<size_t> cables_named(const Topology& topology, std::string_view name);
// Error messages use this text to say what a valid name is.
constexpr const char* kElementNames =
    R"(a plane, switch, host port or link of this fabric, as in "p0", "p0.t1.3", "p*.h5" or "p0.t0.2-t1.3")";

// Reads the [[fault]] sections.
std::vector<Fault> read_faults(const config::TableReader& file, const Topology& topology);

// A file that describes a fabric and perhaps faults, and has no other sections.
struct FabricFile {
  // Reads the file, and throws an Error if it is unreadable or invalid.
  explicit FabricFile(const std::string& path);
  // The faults are read only on request, because finding a fault's cables takes time in proportion
  // to the size of the fabric.
  std::vector<Fault> faults() const;

  toml::table root;
  Fabric fabric;
};

}  // namespace mrc::fabric
