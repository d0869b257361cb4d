// The handshake of mrc_write_bw and mrc_write_lat, which runs over TCP before any data moves. The
// two ends first check that their options agree, and then exchange QP numbers and keys.
#pragma once

#include <string>

#include "perf/common/control_channel.hpp"
#include "perf/common/endpoint.hpp"

namespace mrc::perf {

// What one end tells the other in the handshake.
struct Side {
  // On the default device, this names the shared-memory link (MRC_LINK), which both ends must
  // share. With a config file it is empty.
  std::string link;
  // This is the largest path MTU that the end allows, in bytes. The depths are those of its
  // Options.
  uint32_t largest_mtu;
  uint32_t tx_depth;
  uint32_t rx_depth;
  // The first release sends no revision, which counts as 0. From revision 1 on, an end counts what
  // arrives in a timed round, can cancel the writes that outlast the round, and has a timeline.
  uint32_t revision;
  // The end writes a JSON file that has a series over time.
  bool wants_timeline;
  // Two ends may have one address if they have the same string here, and it is not empty.
  std::string shared_ports;

  Endpoint::Remote queue_pairs;
  uint64_t target_address;  // The other end writes to this address.
  uint32_t target_key;
  uint64_t seed;  // The data of --data_validation is derived from this seed.
};

// Exchanges the options, and returns the peer's Side with only the fields before `queue_pairs`
// filled in. `own` needs only those fields too. Throws unless the two ends have the same `link`,
// and agree on the options that shape the traffic.
Side greet(ControlChannel& control, const Options& options, const Side& own);
// Call this after greet(). It fills in the rest of `peer`: its QPs, its buffer and its seed.
void exchange_queues(ControlChannel& control, const Side& own, Side& peer);

}  // namespace mrc::perf
