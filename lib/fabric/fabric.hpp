// A fabric as its file describes it.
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

// Every egress port's queues. Sizes are in bytes, at the fabric's speed.
struct Queues {
  uint32_t data = 0;  // acknowledgements and trimmed packets have twice this, and go first
  uint32_t ecn_from = 0;
  uint32_t ecn_to = 0;
  bool last_hop_ecn = false;
  bool trimming = true;
};

struct Fabric {
  Topology topology;
  path::Routing routing{.mode = path::RoutingMode::kSrv6};
  double bits_per_second = 100e9;  // of each link
  Duration host_link_delay = 1us;
  Duration switch_link_delay = 1us;
  Queues queues;
  std::vector<std::string> host_ports;  // what each host calls them

  // Of the largest write, with the preamble, FCS and gap.
  uint32_t wire_frame_size() const;
  // Of such a write and its acknowledgement, on the longest path, with empty queues.
  Duration base_rtt() const;
  // Without their links.
  transport::Settings settings_of(uint32_t host) const;
};

constexpr uint32_t kFrameGap = 24;

// The [fabric] and [switch] sections. Throws an Error that names the file, the line and the cause.
Fabric read_fabric(const config::TableReader& file);
// The same, from the text of a file.
Fabric parse_fabric(std::string_view text);

struct Fault {
  enum class Kind : uint8_t {
    kDown,    // hosts see that their link is gone, and ECMP leaves it out
    kSilent,  // it looks up, and drops everything
    kFlap,    // silent for a period, then sound for one, and so on
    kLoss,
    kRate,
  };
  enum class Direction : uint8_t { kBoth, kUp, kDown };

  std::string target;
  std::vector<size_t> cables;
  Kind kind = Kind::kSilent;
  Direction direction = Direction::kBoth;
  double value = 0;  // a probability, or bits per second
  Duration at{};
  std::optional<Duration> until;
  Duration period = 1ms;

  std::string describe() const;
};

// The cables of a plane ("p0"), a switch ("p0.t1.3"), a host's port ("p0.h5") or a link
// ("p0.t0.2-t1.3"); a * stands for any number. None if the name fits nothing.
std::vector<size_t> cables_named(const Topology& topology, std::string_view name);
constexpr const char* kElementNames =
    R"(a plane, switch, host port or link of this fabric, as in "p0", "p0.t1.3", "p*.h5" or "p0.t0.2-t1.3")";

// The [[fault]] sections.
std::vector<Fault> read_faults(const config::TableReader& file, const Topology& topology);

// A file with a fabric and perhaps faults, and nothing else.
struct FabricFile {
  explicit FabricFile(const std::string& path);
  // Apart, since finding a fault's cables takes time in proportion to the fabric.
  std::vector<Fault> faults() const;

  toml::table root;
  Fabric fabric;
};

}  // namespace mrc::fabric
