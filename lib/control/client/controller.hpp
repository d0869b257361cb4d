// The controller's side of the control plane, which mrc_ctl.h and `mrc ctl` use. A controller
// changes a device's stored state (profiles, disabled ports and denied paths), and then tells each
// "owner", a running process that has the device's ports open, over the owner's control socket.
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

State stored_state(const Target& target);

// Applies `change` to the state, stores the result, and returns once every owner has applied it.
// Throws EBUSY if the change would withdraw a profile that a QP is using.
void change_state(const Target& target, const std::function<void(State&)>& change);

// Denies or allows a plane, switch, host port, link or EV (entropy value, which selects a path).
// Returns the name in the form in which it is stored.
std::string set_denied(State& state, const Target& target, std::string_view name, bool denied);

// Sends `request` to each owner of `device`, or of any device if none is given, and returns the
// replies. `process` selects a single owner. An owner that exits meanwhile is left out.
std::vector<Json> ask_owners(const std::optional<std::string>& device, const Json& request,
                             std::optional<pid_t> process = {});
// Connects to the owner that has `address`, or to any owner if no address is given.
std::optional<ControlSocket> find_owner(const Target& target,
                                        const std::optional<wire::IpAddress>& address = {});

// Returns the profile's EVs that some QP on the device currently assumes to be bad.
std::set<path::EvName> assumed_bad(const Target& target, uint64_t profile);

// Receives the EV events of every process on a device, from its construction onwards.
class EventFollower {
 public:
  struct ReceivedEvent {
    EvEvent event;
    pid_t process;
    // This many wanted events of the process were lost since its previous event.
    uint64_t missed;
  };

  explicit EventFollower(const Target& target);
  // Returns the events that have arrived, after waiting at most 50 ms for one.
  std::vector<ReceivedEvent> listen();

 private:
  struct Source {
    ControlSocket channel;
    std::optional<uint64_t> next_wanted;
  };

  static void receive_events(Source& source, std::vector<ReceivedEvent>& received);

  std::string device_;
  Instant since_;
  // An entry is empty once its process has gone.
  std::map<std::filesystem::path, std::optional<Source>> sources_;
};

}  // namespace mrc::control
