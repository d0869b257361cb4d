// Lists the fabrics that a number of hosts could have, so that a buyer can choose among them.
#pragma once

#include <cstdint>

namespace mrc::cli {

struct Requirements {
  // This is the number of NICs, and `rails` of them are in a server.
  uint32_t hosts;
  uint32_t rails;
  // These are in bits per second, over all ports of a NIC and of a switch.
  double host_bandwidth;
  double switch_capacity;
};

void print_designs(const Requirements& needs, bool json);

}  // namespace mrc::cli
