#include "perf/common/tcp.hpp"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <string_view>

#include "base/error.hpp"
#include "common/stop_signal.hpp"

namespace mrc::perf {
namespace {

constexpr Duration kLongestAttempt = 2500ms;

using Addresses = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

Addresses resolve(const std::string& host, uint16_t port) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* list = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &list);
      error != 0) {
    throw Error(EINVAL, "cannot resolve '{}': {}", host, gai_strerror(error));
  }
  return {list, freeaddrinfo};
}

void set_option(const UniqueFd& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

UniqueFd open_socket(int family) {
  UniqueFd made(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (made) set_option(made, IPPROTO_TCP, TCP_NODELAY, 1);
  return made;
}

// Connects the socket, and returns 0 or an errno value.
int try_connect(const UniqueFd& socket, const addrinfo& to, const std::string& from,
                Duration at_most) {
  if (!socket) return errno;
  if (!from.empty()) {
    const Addresses local = resolve(from, 0);
    if (bind(socket.get(), local->ai_addr, local->ai_addrlen) != 0) return errno;
  }
  if (connect(socket.get(), to.ai_addr, to.ai_addrlen) != 0 && errno != EINPROGRESS) return errno;
  if (!wait_for(socket.get(), POLLOUT, at_most)) return ETIMEDOUT;
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  // With no listener, a socket connects to itself if its ephemeral port is the port that it dials.
  sockaddr_in6 own{};
  size = sizeof own;
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&own), &size);
  const bool to_itself = size == to.ai_addrlen && std::memcmp(&own, to.ai_addr, size) == 0;
  return error == 0 && to_itself ? ECONNREFUSED : error;
}

}  // namespace

bool wait_for(int fd, short events, Duration at_most) {
  // The wait runs in slices, because a signal that came just before ppoll() would not end it.
  for (Duration left = at_most; left > 0ns; left -= 100ms) {
    check_interruption();
    pollfd watched{fd, events, 0};
    const timespec slice{0, std::min<Duration>(left, 100ms).count()};
    if (ppoll(&watched, 1, &slice, nullptr) > 0) return true;
  }
  check_interruption();
  return false;
}

UniqueFd listen_on(const std::string& address, uint16_t port) {
  const char* wildcard = open_socket(AF_INET6) ? "::" : "0.0.0.0";
  const Addresses local = resolve(address.empty() ? wildcard : address, port);
  UniqueFd listener = open_socket(local->ai_family);
  set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
  if (local->ai_family == AF_INET6) set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(listener.get(), local->ai_addr, local->ai_addrlen) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    throw Error(EIO, "cannot listen on TCP port {}: {}; choose another with -p", port,
                errno_text());
  }
  return listener;
}

UniqueFd accept_one(const UniqueFd& listener) {
  for (;;) {
    if (!wait_for(listener.get(), POLLIN, 1s)) continue;
    UniqueFd client(accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (client) return client;
    if (errno != EAGAIN && errno != ECONNABORTED)
      throw Error(EIO, "cannot accept a client: {}", errno_text());
  }
}

UniqueFd connect_to(const std::string& host, uint16_t port, const std::string& from,
                    Duration timeout) {
  const Addresses addresses = resolve(host, port);
  int error = 0;
  for (const Instant end = std::chrono::steady_clock::now() + timeout;
       std::chrono::steady_clock::now() < end; wait_for(-1, 0, 20ms)) {
    for (const addrinfo* to = addresses.get(); to != nullptr; to = to->ai_next) {
      UniqueFd socket = open_socket(to->ai_family);
      error = try_connect(socket, *to, from, kLongestAttempt);
      if (error == 0) return socket;
    }
  }
  throw Error(
      EIO, "cannot reach a server at {} port {}: {}; start it there first, with no host argument",
      host, port, errno_text(error));
}

std::string peer_name(const UniqueFd& socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  std::array<char, NI_MAXHOST> name{};
  if (getpeername(socket.get(), reinterpret_cast<sockaddr*>(&address), &size) != 0 ||
      getnameinfo(reinterpret_cast<sockaddr*>(&address), size, name.data(), name.size(), nullptr, 0,
                  NI_NUMERICHOST) != 0) {
    return "an unknown address";
  }
  const std::string_view text = name.data();
  return std::string(text.starts_with("::ffff:") ? text.substr(7) : text);
}

}  // namespace mrc::perf
