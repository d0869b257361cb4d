// Measures the cost of being idle. Two processes connect two QPs on the default device, and the
// second process has one or two engines, which feed one CQ.
//
// `silence` sends nothing. After a second, it measures for another second how much of a core the
// busier process uses. It prints that share, and how long the next write takes to complete.
// `pauses` prints the median time that a write takes after a pause of 2 ms, to a peer that polls.
//
// usage: idle CORE CORE silence|pauses 1|2
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <string>
#include <thread>
#include <vector>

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
  std::array<uint32_t, 2> qpns;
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

double microseconds_to_write(Endpoint& endpoint, size_t qp = 0) {
  ibv_send_wr write{};
  write.opcode = IBV_WR_RDMA_WRITE;
  write.send_flags = IBV_SEND_SIGNALED;
  const Instant start = now();
  endpoint.post(qp, write);
  std::span<const ibv_wc> completions;
  while (completions.empty()) completions = endpoint.poll();
  if (completions[0].status != IBV_WC_SUCCESS) throw Error(EIO, "the write failed");
  return to_seconds(now() - start) * 1e6;
}

void connect(Endpoint& endpoint, int socket) {
  const timeval timeout{10, 0};
  setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  const Endpoint::Remote& own = endpoint.identity();
  const OpenedDevice peer =
      swap_with_peer(socket, OpenedDevice{own.address, {own.qpns[0], own.qpns[1]}, own.first_psn});
  endpoint.connect({peer.address, {peer.qpns[0], peer.qpns[1]}, peer.first_psn},
                   endpoint.largest_mtu());
  swap_with_peer(socket, 0);
}

void write_after_pauses(Endpoint& endpoint, int socket, bool writes) {
  if (writes) {
    std::vector<double> times(200);
    for (size_t write = 0; write < times.size(); ++write) {
      std::this_thread::sleep_for(2ms);
      times[write] = microseconds_to_write(endpoint, write % 2);
    }
    std::sort(times.begin(), times.end());
    fmt::print("{{\"wake\": {:.2f}}}\n", times[times.size() / 2]);
  } else {
    const Instant deadline = now() + 10s;
    for (pollfd peer{socket, POLLIN, 0}; poll(&peer, 1, 0) == 0 && now() < deadline;) {
      for (int turn = 0; turn < 1000; ++turn) endpoint.poll();
    }
  }
  swap_with_peer(socket, 0);
}

void fall_silent(Endpoint& endpoint, int socket, bool writes) {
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
  if (argc != 5 || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets.data()) != 0) return 2;
  const int end = fork() == 0 ? 0 : 1;
  pin_to(argv[1 + end]);
  const int status = run_program("idle", [&] {
    if (end == 1 && std::string(argv[4]) == "2")
      setenv("MRC_CORES", fmt::format("{0},{0}", argv[2]).c_str(),
             1);  // NOLINT(concurrency-mt-unsafe)
    Options options;
    options.qps = 2;
    Endpoint endpoint(options);
    connect(endpoint, sockets[end]);
    const auto measure = std::string(argv[3]) == "pauses" ? write_after_pauses : fall_silent;
    measure(endpoint, sockets[end], end == 1);
  });
  if (end == 1) wait(nullptr);
  return status;
}
