// A connection to the Unix socket through which `mrc stat`, `mrc ctl` and `mrc map` reach a running
// process. Every process that has a device's ports open listens on such a socket, in its user's
// private directory. Requests and replies are JSON documents, one to a line.
#pragma once

#include <sys/socket.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/time.hpp"
#include "base/unique_fd.hpp"
#include "control/model/json.hpp"

namespace mrc::control {

constexpr size_t kLongestDocument = 32 << 20;
constexpr Duration kTimeout = 5s;
// Ports that have just started get this long for their links to come up.
constexpr Duration kLongestLinkWait = 10s;
constexpr int kMostRequests = 4096;

// Parses JSON, but refuses deep nesting, which would overflow the stack of code that walks the
// result.
Json parse_document(std::string_view text);

class ControlSocket {
 public:
  explicit ControlSocket(UniqueFd socket);
  // Returns nothing if the socket's process has gone, and then removes the stale socket file.
  static std::optional<ControlSocket> open(const std::filesystem::path& path);

  int fd() const { return socket_.get(); }
  const ucred& peer() const { return peer_; }

  // The next three functions throw ECONNRESET once the other end has gone.
  void send(const Json& document);
  // Returns null if no document arrives in time.
  Json receive(Duration timeout);
  // Sends the request and returns the reply, or throws the Error that the reply reports.
  Json call(const Json& request, Duration timeout = kTimeout);

 private:
  bool await(short event, Instant deadline) const;

  UniqueFd socket_;
  ucred peer_{};
  std::string received_;
};

// Lists the control sockets of one device, or of all devices if none is named. Root also finds
// other users' sockets, unless the named device is a default (shared-memory) link.
std::vector<std::filesystem::path> find_sockets(const std::optional<std::string>& device);
// Creates this process's listening socket, and returns its descriptor and path.
std::pair<UniqueFd, std::filesystem::path> make_socket(const std::string& device);

}  // namespace mrc::control
