// A connection to the Unix socket through which `mrc stat`, `mrc ctl` and `mrc map` reach a running
// process. Every process that has a device's ports open listens on such a socket, in its user's
// private_directory() (see base/files.hpp). Requests and replies are JSON documents, one to a line.
// control/server/session.cpp has the requests.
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

// A JSON document, on the socket or in the state file, has at most this many bytes.
constexpr size_t kLongestDocument = 32 << 20;
// A send gives up after this time, and so by default does the wait for a reply.
constexpr Duration kTimeout = 5s;
// A process whose ports have just started may delay a reply this long, while their Ethernet links
// come up. A caller whose request needs the links adds this time to its timeout.
constexpr Duration kLongestLinkWait = 10s;
// One batch of endpoint operations (EV probes or port status updates) has at most this many.
constexpr int kMostRequests = 4096;

// Parses JSON from another process or a file. Throws on invalid JSON, on deep nesting, which would
// overflow the stack, and on an object with very many keys, which would take too long.
Json parse_document(std::string_view text);

class ControlSocket {
 public:
  // Takes a connected, non-blocking socket.
  explicit ControlSocket(UniqueFd socket);
  // Connects to a path from find_sockets(). If the listening process has gone, this removes the
  // stale socket file and returns nothing.
  static std::optional<ControlSocket> open(const std::filesystem::path& path);

  int fd() const { return socket_.get(); }
  // Returns the pid, uid and gid of the process at the other end.
  const ucred& peer() const { return peer_; }

  // The next three functions throw ECONNRESET once the other end has gone.
  void send(const Json& document);
  // Returns a JSON null if no document arrives in time.
  Json receive(Duration timeout);
  // Sends the request and returns the reply. A reply with the keys "error" (a message) and "code"
  // (an errno value) is thrown as an Error. Throws EIO if no reply arrives in time.
  Json call(const Json& request, Duration timeout = kTimeout);

 private:
  // Waits for a poll() event on the socket, and returns false if the deadline passes first.
  bool await(short event, Instant deadline) const;

  UniqueFd socket_;
  ucred peer_{};
  // These bytes have been read, but not yet returned as a document.
  std::string received_;
};

// Lists the control sockets of one device, or of all devices if no device is named. `device` is a
// Target::name(). Root also finds other users' sockets, except when it names a default
// (shared-memory) device, because each user's default devices are separate.
std::vector<std::filesystem::path> find_sockets(const std::optional<std::string>& device);
// Returns the pid in a socket's name. Unlike ControlSocket::peer(), this needs no connection, but
// the pid is that of the listener's own PID namespace.
pid_t process_named_by(const std::filesystem::path& socket);
// Creates this process's listening socket, and returns its descriptor and path. `device` is a
// Target::name(). The caller removes the socket's file at exit.
std::pair<UniqueFd, std::filesystem::path> make_socket(const std::string& device);

}  // namespace mrc::control
