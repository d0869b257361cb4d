// The subcommands for a device in service. Each returns its exit status, or throws an Error.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"

namespace mrc::cli {

int show_state(bool json);

struct ProfileOptions {
  uint64_t id = 0;
  bool offline = false;

  std::string mode;  // of a format
  std::vector<unsigned> widths;

  std::optional<uint64_t> format;
  std::optional<uint32_t> count;
  std::vector<std::string> evs;
  std::vector<std::string> fields;
  uint32_t least_active = 1;
  std::vector<std::string> events;

  bool fixed_window = false;
  std::vector<std::string> parameters;
};
// Each replaces the profile whole, in one step.
int set_format(const ProfileOptions& options);
int set_ev_profile(const ProfileOptions& options);
int set_cc_profile(const ProfileOptions& options);
int remove_profile(const std::string& kind, uint64_t id);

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
