// The subcommands of `mrc`. Each returns its exit status, or throws an Error.
#pragma once

#include <string>
#include <vector>

#include "wire/packet.hpp"

namespace mrc::cli {

struct DecodeOptions {
  std::string file;
  bool json = false;
  wire::Dialect dialect{.other_udp_port = wire::kRoceUdpPort};
};
int decode(const DecodeOptions& options);

enum class Route : uint8_t { kAuto, kPreload, kStandin, kProvider };
struct RunOptions {
  Route route = Route::kAuto;
  std::vector<std::string> faults;
  std::vector<std::string> command;
};
int run(const RunOptions& options);

}  // namespace mrc::cli
