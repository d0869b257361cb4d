// The sockets of the processes that have ports. They carry JSON, a document to a line.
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
constexpr Duration kLongestLinkWait = 10s;  // for ports that have just started
constexpr int kMostRequests = 4096;

// Refuses deep nesting, which would overflow the stack of whatever walks it.
Json parse_document(std::string_view text);

class ControlSocket {
 public:
  explicit ControlSocket(UniqueFd socket);
  // Nothing if its process has gone. What that left behind is removed.
  static std::optional<ControlSocket> open(const std::filesystem::path& path);

  int fd() const { return socket_.get(); }
  const ucred& peer() const { return peer_; }

  // All throw ECONNRESET once the other end has gone.
  void send(const Json& document);
  // Null if none comes in time.
  Json receive(Duration timeout);
  // Returns the answer, or throws the Error that it reports.
  Json call(const Json& request, Duration timeout = kTimeout);

 private:
  bool await(short event, Instant deadline) const;

  UniqueFd socket_;
  ucred peer_{};
  std::string received_;
};

// Those of one device or, with no name, of any. Root finds other users' too, except on their links.
std::vector<std::filesystem::path> find_sockets(const std::optional<std::string>& device);
std::pair<UniqueFd, std::filesystem::path> make_socket(const std::string& device);

}  // namespace mrc::control
