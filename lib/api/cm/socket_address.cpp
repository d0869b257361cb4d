#include "api/cm/socket_address.hpp"

#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <charconv>
#include <cstring>

#include "base/environment.hpp"
#include "base/error.hpp"

namespace mrc::cm {
namespace {

constexpr unsigned kFirstUnprivileged = 1024;
constexpr unsigned kUnprivileged = 65536 - kFirstUnprivileged;

// The default keeps the usual RDMA ports below those that the kernel deals to outgoing connections.
unsigned port_offset() {
  const std::string text = environment("MRC_CM_PORT_OFFSET").value_or("4971");
  unsigned offset = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), offset);
  if (error != std::errc() || end != text.data() + text.size() || offset >= kUnprivileged) {
    throw Error(EINVAL, "MRC_CM_PORT_OFFSET is \"{}\"; it must be a number from 0 to {}", text,
                kUnprivileged - 1);
  }
  return offset;
}

// The sum wraps within the unprivileged ports. Port 0 keeps its meaning.
uint16_t shifted(uint16_t port, unsigned offset) {
  if (port == 0) return 0;
  return kFirstUnprivileged + (port + offset + kUnprivileged - kFirstUnprivileged) % kUnprivileged;
}

const sockaddr* generic(const sockaddr_in6& address) {
  return reinterpret_cast<const sockaddr*>(&address);
}

SocketAddress address_by(decltype(getsockname) query, const UniqueFd& socket) {
  sockaddr_in6 found{};
  socklen_t size = sizeof found;
  if (query(socket.get(), reinterpret_cast<sockaddr*>(&found), &size) != 0)
    throw Error(errno, "cannot read a socket's address: {}", errno_text());
  // A listener on the IPv6 wildcard also takes IPv4 peers, which programs expect in their own form.
  if (found.sin6_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&found.sin6_addr)) {
    const sockaddr_in v4{AF_INET, found.sin6_port, {found.sin6_addr.s6_addr32[3]}, {}};
    std::memcpy(&found, &v4, sizeof v4);
  }
  const SocketAddress address(found);
  return address.with_port(shifted(address.port(), kUnprivileged - port_offset()));
}

UniqueFd open_socket(int family, int type) {
  UniqueFd made =
      UniqueFd::from([&] { return socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
  if (!made) throw Error(errno, "cannot make a socket for rdma_cm: {}", errno_text());
  return made;
}

void set_option(const UniqueFd& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

}  // namespace

SocketAddress::SocketAddress(const sockaddr_in6& given) {
  if (given.sin6_family != AF_INET && given.sin6_family != AF_INET6)
    throw Error(EAFNOSUPPORT, "rdma_cm on mrc0 takes only IPv4 and IPv6 addresses");
  std::memcpy(&address_, &given, given.sin6_family == AF_INET ? sizeof(sockaddr_in) : sizeof given);
}

SocketAddress SocketAddress::local_of(const UniqueFd& socket) {
  return address_by(getsockname, socket);
}

SocketAddress SocketAddress::remote_of(const UniqueFd& socket) {
  return address_by(getpeername, socket);
}

SocketAddress SocketAddress::with_port(uint16_t port) const {
  SocketAddress changed = *this;
  changed.address_.sin6_port = htons(port);
  return changed;
}

bool SocketAddress::is_wildcard() const {
  if (address_.sin6_family == AF_INET6) return IN6_IS_ADDR_UNSPECIFIED(&address_.sin6_addr);
  return reinterpret_cast<const sockaddr_in&>(address_).sin_addr.s_addr == INADDR_ANY;
}

bool SocketAddress::is_loopback() const {
  if (address_.sin6_family == AF_INET6) return IN6_IS_ADDR_LOOPBACK(&address_.sin6_addr);
  return ntohl(reinterpret_cast<const sockaddr_in&>(address_).sin_addr.s_addr) >> 24 ==
         IN_LOOPBACKNET;
}

// Connecting a UDP socket sends nothing.
SocketAddress SocketAddress::source() const {
  const UniqueFd probe = open_socket(address_.sin6_family, SOCK_DGRAM);
  if (connect(probe.get(), generic(with_port(1).address_), size()) != 0)
    throw Error(errno, "this host has no route to {}: {}", to_string(), errno_text());
  SocketAddress found;
  socklen_t found_size = sizeof found.address_;
  getsockname(probe.get(), reinterpret_cast<sockaddr*>(&found.address_), &found_size);
  return found.with_port(0);
}

UniqueFd SocketAddress::bind_socket(bool ipv6_only) const {
  UniqueFd made = open_socket(address_.sin6_family, SOCK_STREAM);
  if (ipv6_only) set_option(made, IPPROTO_IPV6, IPV6_V6ONLY, 1);
  set_option(made, IPPROTO_TCP, TCP_NODELAY, 1);
  // An RDMA port is free as soon as its id is gone, whatever TCP keeps in TIME_WAIT. With the
  // option set beforehand, though, port 0 could get a port that another id has.
  set_option(made, SOL_SOCKET, SO_REUSEADDR, port() != 0 ? 1 : 0);
  if (bind(made.get(), generic(for_tcp()), size()) != 0) {
    const int error = errno;
    // libfabric binds to every address of the host to see which it may use.
    if (error == EADDRNOTAVAIL) throw ExpectedError(error, "{} is not this host's", to_string());
    throw Error(error, "cannot bind to {}: {}", to_string(), errno_text(error));
  }
  set_option(made, SOL_SOCKET, SO_REUSEADDR, 1);
  return made;
}

int SocketAddress::start_connecting(const UniqueFd& socket) const {
  return connect(socket.get(), generic(for_tcp()), size()) == 0 || errno == EINPROGRESS ? 0 : errno;
}

std::string SocketAddress::to_string() const {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(generic(address_), size(), host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return fmt::format("{} port {} (TCP port {})", host.data(), port(), ntohs(for_tcp().sin6_port));
}

sockaddr_in6 SocketAddress::for_tcp() const {
  return with_port(shifted(port(), port_offset())).address_;
}

socklen_t SocketAddress::size() const {
  return address_.sin6_family == AF_INET ? sizeof(sockaddr_in) : sizeof address_;
}

}  // namespace mrc::cm
