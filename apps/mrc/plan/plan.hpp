// `mrc plan` reads the description of a fabric. It prints the fabric's size, writes configs for its
// hosts and switches, or traces a path. Switch configs and paths exist only for SRv6 routing, in
// which the sender chooses the whole path.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "mrc/shared/action.hpp"

namespace mrc::cli {

struct PlanOptions {
  std::string file;
  bool json = false;
  std::optional<uint32_t> node;
  std::vector<std::string> ports;
  std::string switch_name;
  std::string format;  // It is empty if --format is not given.
  std::string interface;
  std::optional<uint32_t> stride;
  std::string buffer_pool = "egress_lossy_pool";
  std::string directory;
  std::string path;
  std::optional<uint32_t> from;
  std::optional<uint32_t> to;
};
int plan(const PlanOptions& options);

// Adds `mrc plan` to `app`. Parsing sets `chosen` if the command line names this subcommand.
void add_plan(CLI::App& app, Action& chosen);

}  // namespace mrc::cli
