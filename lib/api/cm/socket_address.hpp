// An IP address of the host with an RDMA port, and the TCP socket that stands for it.
//
// RDMA ports are apart from TCP's, and a server may use one number in both. So the TCP port is the
// RDMA port plus an offset, which MRC_CM_PORT_OFFSET sets.
#pragma once

#include <netinet/in.h>

#include <string>

#include "base/unique_fd.hpp"

namespace mrc::cm {

class SocketAddress {
 public:
  SocketAddress() = default;
  // `given` holds a sockaddr_in or a sockaddr_in6. Throws EAFNOSUPPORT for any other family.
  explicit SocketAddress(const sockaddr_in6& given);
  // These two return the addresses of a TCP socket, with RDMA ports.
  static SocketAddress local_of(const UniqueFd& socket);
  static SocketAddress remote_of(const UniqueFd& socket);

  const sockaddr_in6& raw() const { return address_; }
  uint16_t port() const { return ntohs(address_.sin6_port); }
  SocketAddress with_port(uint16_t port) const;
  bool is_wildcard() const;
  bool is_loopback() const;
  // Returns the address from which the kernel would reach this one, with port 0. Throws if there is
  // no route.
  SocketAddress source() const;

  // Returns a non-blocking TCP socket that is bound to this address. Port 0 gets a free port.
  UniqueFd bind_socket(bool ipv6_only) const;
  // Starts to connect `socket` to this address. Returns 0 or an errno value.
  int start_connecting(const UniqueFd& socket) const;
  // Returns the address with both ports, as in "10.0.0.1 port 7174 (TCP port 12145)".
  std::string to_string() const;

 private:
  sockaddr_in6 for_tcp() const;
  socklen_t size() const;

  // A sockaddr_in has its family and port in the same places.
  sockaddr_in6 address_{};
};

}  // namespace mrc::cm
