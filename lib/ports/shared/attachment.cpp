#include "ports/shared/attachment.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/random.hpp"

namespace mrc::sharing {
namespace {

UniqueFd socket_at(const std::filesystem::path& path, decltype(connect) attach) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.native().size() >= sizeof address.sun_path) {
    throw Error(EINVAL, "the path {} is too long for a socket; shorten MRC_SERVE_DIR",
                path.string());
  }
  path.native().copy(address.sun_path, sizeof address.sun_path);
  UniqueFd made = UniqueFd::from(
      [] { return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
  if (made && attach(made.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    const int error = errno;
    made = {};
    errno = error;
  }
  return made;
}

}  // namespace

std::filesystem::path server_socket_of(const config::DeviceConfig& config) {
  return std::filesystem::path(environment("MRC_SERVE_DIR").value_or("/run/mrc")) /
         (config.transport.address.to_string() + ".sock");
}

uint64_t digest_of(const config::DeviceConfig& config) {
  std::string settings = std::to_string(config.transport.dialect.udp_port);
  for (const config::PortConfig& port : config.ports)
    settings += fmt::format(" {} {}", port.name(), port.vlan);
  uint64_t digest = 0;
  for (const char letter : settings) digest = mix(digest + static_cast<uint8_t>(letter));
  return digest;
}

UniqueFd connect_to(const std::filesystem::path& path) { return socket_at(path, connect); }

UniqueFd bind_to(const std::filesystem::path& path) { return socket_at(path, bind); }

bool send_message(const UniqueFd& socket, std::span<const std::byte> message,
                  const UniqueFd& file) {
  iovec bytes{const_cast<std::byte*>(message.data()), message.size()};
  msghdr header{.msg_iov = &bytes, .msg_iovlen = 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  if (const int fd = file.get(); fd >= 0) {
    header.msg_control = control.data();
    header.msg_controllen = control.size();
    cmsghdr* const rights = CMSG_FIRSTHDR(&header);
    *rights = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  }
  return sendmsg(socket.get(), &header, MSG_NOSIGNAL) == std::ssize(message);
}

// The buffer has room for exactly one descriptor, so the kernel closes any others.
std::optional<UniqueFd> receive_message(const UniqueFd& socket, std::span<std::byte> message) {
  iovec bytes{message.data(), message.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &bytes,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = CMSG_LEN(sizeof(int))};
  const ForkLock no_fork;
  const ssize_t size = recvmsg(socket.get(), &header, MSG_CMSG_CLOEXEC | MSG_TRUNC);
  int fd = -1;
  if (const cmsghdr* rights = size >= 0 ? CMSG_FIRSTHDR(&header) : nullptr;
      rights != nullptr && rights->cmsg_type == SCM_RIGHTS &&
      rights->cmsg_len == CMSG_LEN(sizeof fd))
    std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
  UniqueFd file(fd);
  if (size != std::ssize(message)) return std::nullopt;
  return file;
}

}  // namespace mrc::sharing
