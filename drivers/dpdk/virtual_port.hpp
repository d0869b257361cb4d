// A port that is a DPDK virtual device, such as a memif (shared memory). The port takes its MTU
// from the config, and never sets that MTU in the driver. These drivers claim a limit of 1518 bytes
// and refuse a larger setting, but they pass larger frames all the same.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <mutex>
#include <optional>

#include "dpdk/ethdev_port.hpp"

namespace mrc::dpdk {

// A memif connection has a server, which listens on a Unix socket, and a client, which connects.
bool is_memif_client(const config::PortConfig& port);
// Removes the socket file that a killed memif server has left behind, which would keep this port
// from listening. Any other file stays, and so does a socket that is in use. Call this before the
// port is constructed.
void remove_stale_socket(const config::PortConfig& port);

class VirtualPort final : public EthdevPort {
 public:
  // `gate` keeps DPDK's interrupt thread from unmapping a memif's rings during a burst. Only a
  // memif uses the gate, so for any other port it may be null.
  VirtualPort(const config::DeviceConfig& device, path::Plane plane, const InterruptGate* gate)
      : EthdevPort(device, plane), gate_(is_memif(config_) ? gate : nullptr) {}

  MbufPool::Needs needs() const override;
  void open(Pools pools) override;
  void refresh_link() override;
  engine::PortLosses losses() override;
  // Removes a memif server's socket file. The port keeps working.
  void close() override;

  uint64_t frames_received() const { return queues_.front().frames_received(); }

 private:
  const InterruptGate* gate_;
  std::mutex control_;  // DPDK's control calls on one port must not overlap.
  // These identify a memif server's socket file. The path is absolute, because the program may
  // change its directory.
  std::filesystem::path socket_path_;
  std::optional<ino_t> socket_inode_;
};

}  // namespace mrc::dpdk
