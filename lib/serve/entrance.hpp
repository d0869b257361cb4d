// The server's socket, and the connections on it. Whoever may write to the socket's file may
// attach.
#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <optional>

#include "base/time.hpp"
#include "ports/shared/attachment.hpp"
#include "serve/ranges.hpp"

namespace mrc::serve {

class Entrance : NonMovable {
 public:
  struct Permissions {
    mode_t mode = 0660;
    std::optional<gid_t> group;
  };
  struct Callbacks {
    // Sets up the rings of a process, completes `welcome`, and returns the server's memory for that
    // process. It may throw, which refuses the process.
    std::function<UniqueFd(const UniqueFd& memory, sharing::Welcome& welcome)> admit;
    std::function<void(unsigned range)> on_departure;
  };

  // Starts to listen. Processes wait from then on for the first call of serve().
  Entrance(const config::DeviceConfig& config, const Permissions& permissions);
  // The socket's file stays if any process may come back, so that new ones wait for a restart too.
  ~Entrance();

  const std::filesystem::path& path() const { return path_; }
  // Waits for up to `timeout`, and handles the arrivals and departures.
  void serve(Duration timeout, const Callbacks& callbacks);

 private:
  struct Caller {
    UniqueFd socket;
    Instant deadline;
  };

  void accept_caller(Instant now);
  void answer(UniqueFd socket, const Callbacks& callbacks);

  std::filesystem::path path_;
  uint64_t config_digest_;
  Ranges ranges_;
  UniqueFd listener_;
  // These have not yet said hello. The oldest comes first.
  std::deque<Caller> callers_;
  std::array<UniqueFd, transport::Sharing::kRanges> attached_;
};

}  // namespace mrc::serve
