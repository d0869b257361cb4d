// Sockets for the two ends to meet on. All are non-blocking, and every wait ends on a signal.
#pragma once

#include <string>

#include "base/time.hpp"
#include "base/unique_fd.hpp"

namespace mrc::perf {

// On every address unless one is given; over IPv4 alone where the kernel has no IPv6.
UniqueFd listen_on(const std::string& address, uint16_t port);
UniqueFd accept_one(const UniqueFd& listener);
// Keeps trying, since scripts start both ends at once.
UniqueFd connect_to(const std::string& host, uint16_t port, const std::string& from,
                    Duration timeout = 5s);

std::string peer_name(const UniqueFd& socket);
// False if the time ran out.
bool wait_for(int fd, short events, Duration at_most);

}  // namespace mrc::perf
