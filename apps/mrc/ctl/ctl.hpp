// `mrc ctl` is the operator's controller for a device: it sets profiles, keeps traffic off paths,
// and takes ports out of service. An entropy value (EV) selects a packet's path, and an EV profile
// is the set of EVs that a QP sprays over. Each change is stored in the device's state file, and
// running processes apply the change at once. Each function returns the exit status, or throws an
// Error.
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

// The flags of set-format, set-ev and set-cc; flags.cpp has the help for each. A format profile
// gives the layout of an EV's bits, and a CC profile gives the settings of congestion control.
struct ProfileOptions {
  // This is the number under which the profile is stored.
  uint64_t id = 0;
  // An offline profile is stored, but QPs cannot use it.
  bool offline = false;

  // These two fields are for set-format. `mode` says where a packet carries its EV: "udp", "stev"
  // (a structured EV) or "srv6". `widths` has the bits of each of the EV's fields.
  std::string mode;
  std::vector<unsigned> widths;

  // These fields are for set-ev. `format` is the id of a format profile. The EVs are listed in
  // `evs`, or generated from `fields`, which gives the values of each field of an EV. With neither,
  // the device chooses them. `count` is the number of EVs to generate or choose.
  std::optional<uint64_t> format;
  std::optional<uint32_t> count;
  std::vector<std::string> evs;
  std::vector<std::string> fields;
  // A QP keeps this many EVs in use even if they lose packets (--min-active).
  uint32_t least_active = 1;
  // A controller's event CQ is told when an EV enters one of these states, "good" or "bad".
  std::vector<std::string> events;

  // These fields are for set-cc, which chooses either a fixed window or NSCC. Each of `parameters`
  // is a setting of NSCC, such as "target_delay=20us".
  bool fixed_window = false;
  std::vector<std::string> parameters;
};
// Each of these three replaces the whole profile in one step.
int set_format(const ProfileOptions& options);
int set_ev_profile(const ProfileOptions& options);
int set_cc_profile(const ProfileOptions& options);
// `kind` is "format", "ev" or "cc".
int remove_profile(const std::string& kind, uint64_t id);

// deny() keeps traffic off the named planes, switches, links or EVs, as in "p0.t1.3". allow() lifts
// the denials that were made under those names or, with `all`, every denial. deny() and set_port()
// refuse to leave the device without a usable plane, unless `force` is set.
int deny(const std::vector<std::string>& names, bool force);
int allow(const std::vector<std::string>& names, bool all);
// Takes the port of a plane, such as "p1", out of service, or puts it back if `up` is set.
int set_port(const std::string& plane, bool up, bool force);

struct EventOptions {
  // Either of these prints every event of every QP. Otherwise a burst of events makes one line.
  bool json = false;
  bool each_ev = false;
  std::optional<Duration> duration;
};
// Reports when QPs give up EVs or take them back, until the duration is over or a stop signal
// comes.
int follow_events(const EventOptions& options);

// Adds `mrc ctl` to `app`. Parsing sets `chosen` if the command line names this subcommand.
void add_ctl(CLI::App& app, Action& chosen);

}  // namespace mrc::cli
