// `mrc ctl` is the operator's controller for a device: it sets profiles, keeps traffic off paths,
// and takes ports out of service. An entropy value (EV) selects a packet's path, and an EV profile
// is the set of EVs that a QP sprays over. Changes are stored, and running processes apply them at
// once. Each function returns the exit status, or throws an Error.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "mrc/shared/action.hpp"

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

// Adds `mrc ctl` to `app`. Parsing sets `chosen` if the command line names this subcommand.
void add_ctl(CLI::App& app, Action& chosen);

}  // namespace mrc::cli
