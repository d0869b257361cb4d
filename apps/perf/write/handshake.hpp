// What two tools tell each other over TCP before any data moves.
#pragma once

#include <string>

#include "perf/control_channel.hpp"
#include "perf/endpoint.hpp"

namespace mrc::perf {

struct Side {
  std::string link;  // of a default device
  uint32_t largest_mtu;
  uint32_t tx_depth;
  uint32_t rx_depth;

  Endpoint::Remote queue_pairs;
  uint64_t target_address;  // where the other side writes
  uint32_t target_key;
  uint64_t seed;
};

// Gives the peer's link, MTU and depths. Throws unless the two can run together.
Side greet(ControlChannel& control, const Options& options, const Side& own);
// Fills in the rest of `peer`.
void exchange_queues(ControlChannel& control, const Side& own, Side& peer);

}  // namespace mrc::perf
