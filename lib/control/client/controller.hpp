// The controller's side: the stored state, and the processes that follow it.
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

// Stores what `change` makes of the state, and returns once every running process follows it.
// Throws EBUSY rather than take a profile from under a QP.
void change_state(const Target& target, const std::function<void(State&)>& change);

// Returns the name as it is stored.
std::string set_denied(State& state, const Target& target, std::string_view name, bool denied);

// Asks each process that has that device's ports, or any device's; or just one of them. One that
// ends meanwhile is left out.
std::vector<Json> ask_owners(const std::optional<std::string>& device, const Json& request,
                             std::optional<pid_t> process = {});
// The one that has this address, or any.
std::optional<ControlSocket> find_owner(const Target& target,
                                        const std::optional<wire::IpAddress>& address = {});

std::set<path::EvName> assumed_bad(const Target& target, uint64_t profile);

// The EV events of every process on a device, from now on.
class EventFollower {
 public:
  struct Heard {
    EvEvent event;
    pid_t process;
    uint64_t missed;  // wanted events of that process, since the last one heard
  };

  explicit EventFollower(const Target& target);
  // Waits at most a moment.
  std::vector<Heard> listen();

 private:
  struct Source {
    ControlSocket channel;
    std::optional<uint64_t> next_wanted;
  };

  static void take_from(Source& source, std::vector<Heard>& heard);

  std::string device_;
  Instant since_;
  std::map<std::filesystem::path, std::optional<Source>> sources_;  // nothing: it has gone
};

}  // namespace mrc::control
