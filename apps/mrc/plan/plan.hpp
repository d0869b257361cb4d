// `mrc plan` reads the description of a fabric. It prints the fabric's size, writes configs for its
// hosts and switches, or traces a path. Switch configs and paths exist only for SRv6 routing, in
// which the sender chooses the whole path.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "mrc/plan/designs.hpp"
#include "mrc/shared/action.hpp"

namespace mrc::cli {

// The flags of `mrc plan`; flags.cpp has the help for each. `node`, `switch_name`, `directory` and
// `path` each choose an output, and exclude each other. Without any of them, the size is printed.
struct PlanOptions {
  std::string file;
  bool json = false;
  // If this has hosts, there is no file, and the designs that meet it are listed.
  Requirements needs{.rails = 8};
  // The config of the host with this number is printed.
  std::optional<uint32_t> node;
  // These are a host's PCI addresses or interface names, one for each plane. An empty list means
  // the file's `host_ports`, or else the sockets of `mrc switch`.
  std::vector<std::string> ports;
  // The config of this switch, such as "p0.t1.3", is printed.
  std::string switch_name;
  // The next four fields describe the switches. `format` names their software, and is empty if
  // --format is not given. PortNames in links.hpp explains `interface` and `stride`. `buffer_pool`
  // is SONiC's egress pool for the queues that trim.
  std::string format;
  std::string interface;
  std::optional<uint32_t> stride;
  std::string buffer_pool = "egress_lossy_pool";
  // The config of every host and switch is written into this directory.
  std::string directory;
  // This is the SRv6 address or the EV whose path is traced from the host with the number `from`.
  // An EV needs the receiving host `to` as well.
  std::string path;
  std::optional<uint32_t> from;
  std::optional<uint32_t> to;
};
int plan(const PlanOptions& options);

// Adds `mrc plan` to `app`. Parsing sets `chosen` if the command line names this subcommand.
void add_plan(CLI::App& app, Action& chosen);

}  // namespace mrc::cli
