// The controller's side of the control plane, which mrc_ctl.h and `mrc ctl` use. A controller
// changes a device's stored state (profiles, disabled ports and denied paths), and then tells each
// "owner", a running process that has the device's ports open, over the owner's control socket. A
// Target (target.hpp) names the device and its state file.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "control/model/control_socket.hpp"
#include "control/model/event_log.hpp"
#include "control/model/target.hpp"

namespace mrc::control {

// Reads the device's state file. The result is empty if no controller has stored anything.
State stored_state(const Target& target);

// Applies `change` to the stored state, stores the result, and returns once every owner has applied
// the result. The call fails in these ways:
// - Nothing is stored if this process lacks the rights (EPERM), or if `change` throws anything but
//   a PartialChange (see rules.hpp). A PartialChange is rethrown once the state has been applied.
// - Nothing is stored, and the code is EBUSY, if a QP uses a profile that would leave ONLINE, or
//   whose EVs would need different outer SRv6 headers. A QP builds its headers only once.
// - The state is stored, but the call throws, if an owner refuses the state or does not answer.
void change_state(const Target& target, const std::function<void(State&)>& change);

// Denies or allows a plane, switch, host port, link or EV (entropy value, which selects a path).
// `name` is, for example, "p0" or "p0.t1.1" (see add_denial() in model/policy.hpp). Only `state`
// changes, so call this within change_state(). Returns the name in its stored, canonical spelling.
std::string set_denied(State& state, const Target& target, std::string_view name, bool denied);

// Sends `request` to each owner of `device`, or of any device if none is given, and returns the
// replies, each with the owner's "pid" added. `device` is a Target::name(). If `process` is given,
// only the owner with that pid is asked. An owner that exits meanwhile is left out. If an owner
// reports an error or does not answer, the other owners are still asked, and then the error is
// thrown.
std::vector<Json> ask_owners(const std::optional<std::string>& device, const Json& request,
                             std::optional<pid_t> process = {});
// Connects to an owner of the device, or returns nothing if there is no owner. If `address` is
// given, the owner must have that address. This chooses among the ends of a default device,
// which have one Target but different IP addresses.
std::optional<ControlSocket> find_owner(const Target& target,
                                        const std::optional<wire::IpAddress>& address = {});

// Returns the EVs of EV profile `profile` that some QP of some owner has currently given up as bad.
std::set<path::EvName> assumed_bad(const Target& target, uint64_t profile);

// Receives the EV events of every owner of a device, including owners that start later. An EV event
// says that a QP has judged a path bad, or good again. Events from before the follower's
// construction are skipped.
class EventFollower {
 public:
  struct ReceivedEvent {
    EvEvent event;
    // This is the owner whose QP made the judgement.
    pid_t process;
    // This many of the process's events were lost just before this event, because the follower read
    // too slowly. Only events that a profile's event mask asks for (EvEvent::wanted) are counted.
    uint64_t missed;
  };

  explicit EventFollower(const Target& target);
  // Returns the events that have arrived, after waiting at most 50 ms for one. Call this in a loop,
  // because each call also connects to any new owners, and tries again those that have refused or
  // dropped the connection.
  std::vector<ReceivedEvent> listen();

 private:
  // One owner. Its record outlives a connection, so that the next one resumes where that ended.
  struct Source {
    std::optional<ControlSocket> channel;
    // Events from this time on have not been received yet.
    Instant since;
    // While there is no connection, the next attempt is due at this time.
    Instant next_attempt = kLongAgo;
    // The next event has this EvEvent::wanted_before, unless events are lost.
    std::optional<uint64_t> next_wanted;
  };

  static void connect(Source& source, const std::filesystem::path& path);
  static void receive_events(Source& source, std::vector<ReceivedEvent>& received);

  std::string device_;
  Instant since_;
  // The key is an owner's socket path.
  std::map<std::filesystem::path, Source> sources_;
};

}  // namespace mrc::control
