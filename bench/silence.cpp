// Measures the cost of being idle. Two processes connect a QP on the default device, and then send
// nothing. After a second, the program measures for another second how much of a core the busier
// process uses. It prints that share, and how long the next write takes to complete.
//
// usage: silence CORE CORE
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <thread>

#include "base/error.hpp"
#include "perf/common/clock.hpp"
#include "perf/common/endpoint.hpp"
#include "perf/common/program.hpp"
#include "perf/common/statistics.hpp"
#include "pinning.hpp"

using namespace mrc;
using namespace mrc::perf;

namespace {

struct OpenedDevice {
  wire::IpAddress address;
  uint32_t qpn;
  uint32_t first_psn;
};

template <typename T>
T swap_with_peer(int socket, T value) {
  if (write(socket, &value, sizeof value) != sizeof value ||
      read(socket, &value, sizeof value) != sizeof value) {
    throw Error(EIO, "the other process is gone");
  }
  return value;
}

double microseconds_to_write(Endpoint& endpoint) {
  ibv_send_wr write{};
  write.opcode = IBV_WR_RDMA_WRITE;
  write.send_flags = IBV_SEND_SIGNALED;
  const Instant start = now();
  endpoint.post(0, write);
  std::span<const ibv_wc> completions;
  while (completions.empty()) completions = endpoint.poll();
  if (completions[0].status != IBV_WC_SUCCESS) throw Error(EIO, "the write failed");
  return to_seconds(now() - start) * 1e6;
}

void fall_silent(int socket, bool writes) {
  const timeval timeout{10, 0};
  setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  const Options options;
  Endpoint endpoint(options);
  const Endpoint::Remote& own = endpoint.identity();
  const OpenedDevice peer =
      swap_with_peer(socket, OpenedDevice{own.address, own.qpns[0], own.first_psn});
  endpoint.connect({peer.address, {peer.qpn}, peer.first_psn}, endpoint.largest_mtu());
  swap_with_peer(socket, 0);
  if (writes) microseconds_to_write(endpoint);

  std::this_thread::sleep_for(1s);
  const CpuMeter meter;
  std::this_thread::sleep_for(1s);
  const double percent = meter.percent();
  const double most = std::max(percent, swap_with_peer(socket, percent));
  if (writes) {
    std::this_thread::sleep_for(10ms);  // The peer's core needs this long to go idle again.
    fmt::print(R"({{"percent": {:.2f}, "wake": {:.1f}}})"
               "\n",
               most, microseconds_to_write(endpoint));
  }
  swap_with_peer(socket, 0);
}

}  // namespace

int main(int argc, char** argv) {
  std::array<int, 2> sockets{};
  if (argc != 3 || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets.data()) != 0) return 2;
  const int end = fork() == 0 ? 0 : 1;
  pin_to(argv[1 + end]);
  const int status = run_program("silence", [&] { fall_silent(sockets[end], end == 1); });
  if (end == 1) wait(nullptr);
  return status;
}
