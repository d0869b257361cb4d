// The subcommands for a device in service. Each returns its exit status, or throws an Error.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"

namespace mrc::cli {

// Prints the device's stored profiles, denied paths and disabled ports.
int show_state(bool json);

struct ProfileOptions {
  uint64_t id = 0;
  bool offline = false;

  std::string mode;  // This field and the next are for set-format.
  std::vector<unsigned> widths;

  // These fields are for set-ev.
  std::optional<uint64_t> format;
  std::optional<uint32_t> count;
  std::vector<std::string> evs;
  std::vector<std::string> fields;
  uint32_t least_active = 1;
  std::vector<std::string> events;

  // These fields are for set-cc.
  bool fixed_window = false;
  std::vector<std::string> parameters;
};
// Each of these three replaces the whole profile in one step.
int set_format(const ProfileOptions& options);
int set_ev_profile(const ProfileOptions& options);
int set_cc_profile(const ProfileOptions& options);
int remove_profile(const std::string& kind, uint64_t id);

// deny() and set_port() refuse to leave the node without a plane, unless `force` is set.
int deny(const std::vector<std::string>& names, bool force);
int allow(const std::vector<std::string>& names, bool all);
int set_port(const std::string& plane, bool up, bool force);
int follow_events(bool json, std::optional<Duration> duration);

struct StatOptions {
  bool json = false;
  bool prometheus = false;
  bool watch = false;
  bool evs = false;
  bool all_devices = false;
  std::optional<int> process;
  uint32_t most_qps = 16;
  Duration interval = 1s;
  std::string output;
};
int show_status(const StatOptions& options);

struct MapOptions {
  Duration duration = 2s;
  Duration timeout = 250ms;
  bool follow = false;
  bool every_t1 = false;
  bool json = false;
  bool deny = false;
  std::vector<std::string> merged;
  std::string simulated;
  std::string report;
};
int map_fabric(const MapOptions& options);

}  // namespace mrc::cli
