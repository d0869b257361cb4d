// `mrc decode` prints the MRC frames of a pcap or pcapng capture, as text or as JSON. MRC's UDP
// port and the DSCPs that mark a trimmed packet differ between fabrics, so the options can change
// them.
#pragma once

#include <string>

#include "mrc/shared/action.hpp"
#include "wire/packet.hpp"

namespace mrc::cli {

struct DecodeOptions {
  std::string file;
  bool json = false;
  // The dialect holds MRC's UDP port and the DSCPs of trimmed packets. Frames to RoCE's UDP port
  // are decoded as MRC too.
  wire::Dialect dialect{.second_udp_port = wire::kRoceUdpPort};
};
int decode(const DecodeOptions& options);

// Adds `mrc decode` to `app`. Parsing sets `chosen` if the command line names this subcommand.
void add_decode(CLI::App& app, Action& chosen);

}  // namespace mrc::cli
