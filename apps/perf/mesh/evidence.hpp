// What one rank of mrc_mesh_bw has measured: its ports, its pairs' rates, and the answers to its
// probes. Each rank sends this to rank 0, which draws the verdict from all of it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "perf/common/control_channel.hpp"
#include "perf/common/counters.hpp"

namespace mrc::perf::mesh {

// What a rank knows about its own port on one plane.
struct PortEvidence {
  std::string device;
  bool link_up = true;
  // The link was down at some time during the run.
  bool link_was_down = false;
  uint32_t mtu = 0;
  // The port's MTU allows this path MTU, or that of --mtu if that is smaller.
  uint32_t path_mtu = 0;
  uint32_t speed_mbps = 0;  // This is 0 if the port reports no speed.
};

// What a rank's probes to one peer met on one plane. probing.hpp describes the probes and bursts.
struct PathEvidence {
  uint32_t peer = 0;
  uint32_t plane = 0;
  // A full-size probe is an IP packet of this many bytes.
  uint32_t packet_size = 0;

  // These count the single probes, which come before the bursts.
  uint32_t small_sent = 0;
  uint32_t small_answered = 0;
  uint32_t large_answered = 0;

  uint32_t bursts = 0;
  uint32_t lossy_bursts = 0;
  // This many probes of the lossy bursts were lost.
  uint32_t lost = 0;
  // Only the bursts that the best plane finished soonest are compared, because the scheduler
  // disturbed those least. In `late` of them, this plane fell far behind.
  uint32_t compared = 0;
  uint32_t late = 0;
  // These are medians over the compared bursts: the probes that were answered, the time that they
  // took, and the best plane's time. A time is 0 if there was none.
  uint32_t usual_answers = 0;
  uint32_t usual_us = 0;
  uint32_t best_plane_us = 0;
  // This is the time of the plane's fastest burst that was nearly whole, or 0 if none was.
  uint32_t least_us = 0;
};

// What the receiver of one pair has measured.
struct Delivery {
  // This is the rate of the payload that arrived between the margins.
  double gbps = 0;
  // Some payload arrived during the whole run.
  bool any = false;
  // A write completed, and the receiver has checked its buffer.
  bool checked = false;
};

// A rank of the first release gives only the first four members.
struct RankEvidence {
  std::string address;
  uint32_t mtu = 0;  // This is the path MTU of the run.
  Counters counters;
  // Each pair in which this rank sends has the Gb/s of its completed writes here. Here and below,
  // the key is the pair's index in pairs_of(), as text.
  std::map<std::string, double> rates;

  std::string name;
  // This is the rank's --limit_bw, or 0.
  double least_gbps = 0;
  std::vector<PortEvidence> ports;
  std::vector<PathEvidence> paths;
  std::map<std::string, Delivery> deliveries;
  // Each pair in which a write of this rank failed has the completion's status here.
  std::map<std::string, std::string> failures;
  // Each plane carried this much payload between the margins. This is what the rank sent, or what
  // it received if it sends to nobody.
  std::vector<uint64_t> plane_bytes;
};

Json to_message(const RankEvidence& evidence);
// Reads what another rank sent, and makes its text safe for a terminal. Throws if the message is
// malformed, or names a peer that is not one of `ranks`.
RankEvidence evidence_from(const Json& message, uint32_t ranks);

}  // namespace mrc::perf::mesh
