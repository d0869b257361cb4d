#include "control/model/control_socket.hpp"

#include <nlohmann/json.hpp>
#include <poll.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/random.hpp"

namespace mrc::control {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSocketPrefix = "ctl.";

Instant time_now() { return std::chrono::steady_clock::now(); }

// The device's name is hashed, because a socket's path is too short for some names.
std::string socket_prefix(const std::string& device) {
  uint64_t hash = 0;
  for (const char letter : device) hash = mix(hash + static_cast<uint8_t>(letter));
  return fmt::format("{}{:016x}.", kSocketPrefix, hash);
}

std::pair<UniqueFd, sockaddr_un> socket_for(const fs::path& path) {
  sockaddr_un address{AF_UNIX};
  path.string().copy(address.sun_path, sizeof address.sun_path - 1);
  const auto make = [] { return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); };
  return {UniqueFd::from(make), address};
}

// Rejects a document that would be dangerous to parse. Deep nesting would overflow the stack, and
// an object's keys take quadratic time. This is a separate pass, because giving the parser a
// callback makes a list of objects take quadratic time too.
void check_shape(std::string_view text) {
  constexpr size_t kDeepest = 16;
  constexpr unsigned kMostKeys = 1024;
  std::vector<unsigned> keys;  // Each open object or list has a count of its keys here.
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    in_string ^= letter == '"';
    if (in_string) {
      at += letter == '\\' ? 1 : 0;
    } else if (letter == '{' || letter == '[') {
      keys.push_back(0);
      if (keys.size() > kDeepest) throw Error(EIO, "the JSON document is nested too deeply");
    } else if (!keys.empty() && (letter == '}' || letter == ']')) {
      keys.pop_back();
    } else if (!keys.empty() && letter == ':' && ++keys.back() > kMostKeys) {
      throw Error(EIO, "an object in the JSON document has more than {} keys", kMostKeys);
    }
  }
}

std::vector<fs::path> entries_of(const fs::path& directory, std::string_view prefix,
                                 fs::file_type type) {
  std::vector<fs::path> found;
  std::error_code error;
  for (const std::string& name : names_in(directory)) {
    if (name.starts_with(prefix) && fs::symlink_status(directory / name, error).type() == type)
      found.push_back(directory / name);
  }
  return found;
}

}  // namespace

Json parse_document(std::string_view text) {
  check_shape(text);
  return Json::parse(text);
}

ControlSocket::ControlSocket(UniqueFd socket) : socket_(std::move(socket)) {
  socklen_t size = sizeof peer_;
  if (getsockopt(fd(), SOL_SOCKET, SO_PEERCRED, &peer_, &size) != 0)
    throw Error(EIO, "cannot identify the control socket's peer: {}", errno_text());
}

std::optional<ControlSocket> ControlSocket::open(const fs::path& path) {
  auto [made, address] = socket_for(path);
  if (made && connect(made.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0)
    return ControlSocket(std::move(made));
  // The backlog of a stopped process fills up with the connections of earlier callers.
  if (errno == EAGAIN)
    throw Error(EIO, "process {} does not answer; is it stopped?", process_named_by(path));
  if (errno != ENOENT && errno != ECONNREFUSED)
    throw Error(EIO, "cannot reach {}: {}", path.string(), errno_text());
  unlink(path.c_str());
  return std::nullopt;
}

bool ControlSocket::await(short event, Instant deadline) const {
  pollfd wanted{fd(), event, 0};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - time_now());
  return left > 0ms && poll(&wanted, 1, static_cast<int>(left.count())) != 0;
}

void ControlSocket::send(const Json& document) {
  const std::string line = text_of(document) + "\n";
  const Instant deadline = time_now() + kTimeout;
  for (size_t sent = 0; sent < line.size();) {
    const ssize_t count = ::send(fd(), &line[sent], line.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) throw Error(ECONNRESET, "process {} has gone", peer_.pid);
    if (count < 0 && !await(POLLOUT, deadline))
      throw Error(EIO, "process {} does not read its control socket; is it stopped?", peer_.pid);
    sent += static_cast<size_t>(std::max<ssize_t>(count, 0));
  }
}

Json ControlSocket::receive(Duration timeout) {
  const Instant deadline = time_now() + timeout;
  size_t end = received_.find('\n');
  while (end == std::string::npos) {
    std::array<char, 16384> piece;
    const ssize_t count = recv(fd(), piece.data(), piece.size(), 0);
    if (count == 0 || (count < 0 && errno != EAGAIN))
      throw Error(ECONNRESET, "process {} has gone", peer_.pid);
    if (count < 0 && !await(POLLIN, deadline)) return nullptr;
    const size_t searched = received_.size();
    received_.append(piece.data(), static_cast<size_t>(std::max<ssize_t>(count, 0)));
    if (received_.size() > kLongestDocument)
      throw Error(E2BIG, "process {} sends more than {} bytes at once", peer_.pid,
                  kLongestDocument);
    end = received_.find('\n', searched);
  }
  const std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return parse_document(line);
}

Json ControlSocket::call(const Json& request, Duration timeout) {
  try {
    send(request);
  } catch (const Error& error) {
    // A process with too many callers says so and hangs up, perhaps before the request is sent. If
    // it has left no such reply, receive() throws the same error.
    if (error.code() != ECONNRESET) throw;
  }
  Json answer = receive(timeout);
  if (answer.is_null()) throw Error(EIO, "process {} does not answer; is it stopped?", peer_.pid);
  if (answer.contains("error"))
    throw Error(answer.value("code", EIO), "{}", answer["error"].get<std::string>());
  return answer;
}

std::vector<fs::path> find_sockets(const std::optional<std::string>& device) {
  const fs::path own = private_directory();
  const bool searches_all_users = geteuid() == 0 && !(device && device->starts_with("link-"));
  std::vector<fs::path> found;
  for (const fs::path& directory :
       searches_all_users ? entries_of(own.parent_path(), "mrc-", fs::file_type::directory)
                          : std::vector{own}) {
    const auto more =
        entries_of(directory, device ? socket_prefix(*device) : std::string(kSocketPrefix),
                   fs::file_type::socket);
    found.insert(found.end(), more.begin(), more.end());
  }
  return found;
}

pid_t process_named_by(const fs::path& socket) {
  return static_cast<pid_t>(std::strtol(socket.extension().c_str() + 1, nullptr, 10));
}

std::pair<UniqueFd, fs::path> make_socket(const std::string& device) {
  const fs::path directory = private_directory();
  for (const fs::path& left : entries_of(directory, kSocketPrefix, fs::file_type::socket)) {
    const pid_t process = process_named_by(left);
    if (process > 0 && kill(process, 0) != 0 && errno == ESRCH) ControlSocket::open(left);
  }
  // The socket gets its final name only once it listens. Otherwise another process could take it
  // for a dead process's socket, and remove it.
  const std::string name = fmt::format("{}{:x}.{}", socket_prefix(device),
                                       time_now().time_since_epoch().count(), getpid());
  const fs::path draft = directory / ("." + name);
  auto [made, address] = socket_for(draft);
  if (!made || bind(made.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      chmod(draft.c_str(), 0600) != 0 || listen(made.get(), 64) != 0 ||
      rename(draft.c_str(), (directory / name).c_str()) != 0) {
    throw Error(errno, "cannot listen in {}: {}", directory.string(), errno_text());
  }
  return {std::move(made), directory / name};
}

}  // namespace mrc::control
