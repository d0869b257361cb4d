#include "dpdk/virtual_port.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <string>

#include "base/unique_fd.hpp"

namespace mrc::dpdk {
namespace {

// Returns the value of one of the vdev string's arguments, or `otherwise` if it is absent.
std::string vdev_argument(const config::PortConfig& port, const std::string& key,
                          const char* otherwise) {
  const size_t found = port.device.find(',' + key + '=');
  if (found == std::string::npos) return otherwise;
  const size_t start = found + key.size() + 2;
  return port.device.substr(start, port.device.find(',', start) - start);
}

// Returns the file of a memif server's socket. An abstract socket, the default, has no file.
std::optional<std::string> socket_file(const config::PortConfig& port) {
  if (!is_memif(port) || is_memif_client(port) ||
      vdev_argument(port, "socket-abstract", "yes") != "no")
    return std::nullopt;
  return vdev_argument(port, "socket", "/run/memif.sock");
}

// Returns the inode of the socket at `path`, or nothing if the path names anything else.
std::optional<ino_t> socket_inode(const std::filesystem::path& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISSOCK(status.st_mode)) return std::nullopt;
  return status.st_ino;
}

}  // namespace

// The probe is a datagram socket, which a live server refuses as the wrong type without noticing
// it.
void remove_stale_socket(const config::PortConfig& port) {
  const auto path = socket_file(port);
  sockaddr_un address{AF_UNIX};
  if (!path || path->size() >= sizeof address.sun_path || !socket_inode(*path)) return;
  path->copy(address.sun_path, path->size());
  const UniqueFd probe =
      UniqueFd::from([] { return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0); });
  if (connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 &&
      errno == ECONNREFUSED)
    unlink(path->c_str());
}

bool is_memif_client(const config::PortConfig& port) {
  const auto has = [&](const char* argument) {
    return port.device.find(argument) != std::string::npos;
  };
  return is_memif(port) && !has("role=server") && !has("role=master");
}

// A memif copies frames, and so holds no mbufs.
MbufPool::Needs VirtualPort::needs() const { return {is_memif(config_) ? 0 : frames_in_rings()}; }

void VirtualPort::open(Pools pools) {
  configure(0, 0);
  set_up_rings(pools);
  make_queues(pools, {.gate = gate_});
  // A memif client cannot start before its server, and MemifKeeper tries again.
  if (const int result = start(); !is_memif_client(config_)) check(result, "start it");
  refresh_link();
  if (const auto path = socket_file(config_)) {
    std::error_code ignored;
    socket_path_ = std::filesystem::absolute(*path, ignored);
    socket_inode_ = socket_inode(socket_path_);
  }
}

void VirtualPort::close() {
  if (socket_inode_ && socket_inode_ == socket_inode(socket_path_)) unlink(socket_path_.c_str());
}

void VirtualPort::refresh_link() {
  const std::lock_guard held(control_);
  link_ = read_link().has_value();
}

engine::PortLosses VirtualPort::losses() {
  if (is_memif(config_)) return {};
  const std::lock_guard held(control_);
  return read_losses().value_or(engine::PortLosses{});
}

}  // namespace mrc::dpdk
