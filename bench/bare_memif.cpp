// The yardstick for the DPDK path: frames with no protocol (see bare_link.hpp), over four memif
// ports between two processes.
//
// usage: bare_memif bw|lat CORE CORE
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include <array>
#include <cstdio>
#include <string>
#include <thread>

#include "bare_link.hpp"
#include "base/error.hpp"

using namespace std::chrono_literals;

namespace {

constexpr uint16_t kPorts = 4;

void require(bool holds, const char* step) {
  if (!holds) throw mrc::Error(EIO, "{} failed", step);
}

// The ports have the rings and buffers that the library gives its own memif ports.
rte_mempool& start_ports(ProcessPair& pair, pid_t server, const char* core) {
  const bool is_client = pair.is_child();
  std::vector<std::string> words{"bare_memif",    "--no-huge",   "-m256",
                                 "--no-pci",      "--no-shconf", "--no-telemetry",
                                 "--log-level=1", "-l",          core};
  for (uint16_t port = 0; port < kPorts; ++port) {
    words.push_back(
        fmt::format("--vdev=net_memif{0},id={0},role={1},rsize=8,bsize={2},socket=bare.{3}", port,
                    is_client ? "client" : "server", kFrameRoom, server));
  }
  std::vector<char*> arguments(words.size());
  std::transform(words.begin(), words.end(), arguments.begin(),
                 [](auto& word) { return word.data(); });
  require(rte_eal_init(static_cast<int>(arguments.size()), arguments.data()) >= 0, "starting DPDK");
  rte_mempool* pool =
      rte_pktmbuf_pool_create("frames", 4095, 256, 0, kFrameRoom + RTE_PKTMBUF_HEADROOM, 0);
  require(pool != nullptr, "making the pool");
  // A server refuses a client for good if the port that it asks for has not started.
  if (is_client) pair.meet();
  for (uint16_t port = 0; port < kPorts; ++port) {
    const rte_eth_conf plain{};
    require(rte_eth_dev_configure(port, 1, 1, &plain) == 0 &&
                rte_eth_rx_queue_setup(port, 0, 512, 0, nullptr, pool) == 0 &&
                rte_eth_tx_queue_setup(port, 0, 512, 0, nullptr) == 0,
            "setting a port up");
    require(rte_eth_dev_start(port) == 0, "starting a port");
  }
  if (!is_client) pair.meet();
  // ProcessPair's alarm ends these waits.
  for (uint16_t port = 0; port < kPorts; ++port) {
    rte_eth_link link{};
    while (rte_eth_link_get_nowait(port, &link) != 0 || link.link_status == 0)
      std::this_thread::sleep_for(1ms);
  }
  return *pool;
}

template <size_t Payload>
class MemifLink {
 public:
  static constexpr size_t kBurst = 32;
  static constexpr size_t kPayload = Payload;

  MemifLink(rte_mempool& pool, const ProcessPair& pair) : pool_(pool), pair_(pair) {}

  void send(size_t frames) {
    if (rte_pktmbuf_alloc_bulk(&pool_, burst_.data(), frames) != 0) return;
    for (size_t index = 0; index < frames; ++index) {
      rte_mbuf& mbuf = *burst_[index];
      framer_.build(rte_pktmbuf_mtod(&mbuf, uint8_t*));
      mbuf.pkt_len = mbuf.data_len = Framer<Payload>::kSize;
    }
    port_ = (port_ + 1) % kPorts;
    for (size_t sent = 0; sent < frames && !pair_.is_over();)
      sent += rte_eth_tx_burst(port_, 0, &burst_[sent], frames - sent);
  }

  size_t receive() {
    size_t total = 0;
    for (uint16_t port = 0; port < kPorts; ++port) {
      const uint16_t count = rte_eth_rx_burst(port, 0, burst_.data(), kBurst);
      for (size_t index = 0; index < count; ++index)
        framer_.consume(rte_pktmbuf_mtod(burst_[index], uint8_t*));
      rte_pktmbuf_free_bulk(burst_.data(), count);
      total += count;
    }
    return total;
  }

 private:
  rte_mempool& pool_;
  const ProcessPair& pair_;
  Framer<Payload> framer_;
  std::array<rte_mbuf*, kBurst> burst_{};
  uint16_t port_ = 0;
};

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const std::string mode = argc == 4 ? argv[1] : "";
  if (mode != "bw" && mode != "lat") return 2;
  const pid_t server = getpid();
  ProcessPair pair(argv + 2);
  rte_mempool& pool = start_ports(pair, server, argv[pair.is_child() ? 3 : 2]);
  if (mode == "bw") {
    MemifLink<kFullPayload> link(pool, pair);
    pair.run(link, false);
  } else {
    MemifLink<kSmallPayload> link(pool, pair);
    pair.run(link, true);
  }
  // DPDK's interrupt thread is still running, so the exit handlers must not.
  _exit(std::fflush(stdout));
}
