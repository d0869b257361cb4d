// The TCP sockets on which the perf tools meet. All are non-blocking, and every wait throws an
// Error when a stop signal (SIGINT, SIGTERM or SIGHUP) comes.
#pragma once

#include <string>

#include "base/time.hpp"
#include "base/unique_fd.hpp"

namespace mrc::perf {

// Listens on every address unless one is given. Uses only IPv4 if the kernel has no IPv6.
UniqueFd listen_on(const std::string& address, uint16_t port);
// Waits for a client, with no time limit.
UniqueFd accept_one(const UniqueFd& listener);
// Retries until the timeout, because scripts start both ends at once, and then throws an Error.
// `from` is a local address to bind, or is empty.
UniqueFd connect_to(const std::string& host, uint16_t port, const std::string& from,
                    Duration timeout = 5s);

// Returns the peer's IP address as text.
std::string peer_name(const UniqueFd& socket);
// Waits for poll() events on `fd`, and returns false if the time ran out. An `fd` of -1 only
// sleeps.
bool wait_for(int fd, short events, Duration at_most);

}  // namespace mrc::perf
