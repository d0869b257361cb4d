#include "dpdk/ethdev_queues.hpp"

#include <rte_ethdev.h>

#include <algorithm>
#include <array>
#include <span>

namespace mrc::dpdk {

// The NIC's verdict on checksums is not looked at: MRC's UDP checksum is 0, and the iCRC decides.
size_t EthdevQueues::receive(std::span<wire::Frame> frames, Instant now) {
  if (!setup_.receives) return 0;
  if (!usable()) {
    // Frames may be waiting behind the open gate, and their doorbell has rung already.
    look_again_at_ = link() ? now + 200us : kNever;
    return 0;
  }
  look_again_at_ = kNever;
  const size_t from_kernel = setup_.kernel_frames != nullptr && !frames.empty()
                                 ? setup_.kernel_frames->receive(frames.first(1), *setup_.pool)
                                 : 0;
  frames = frames.subspan(from_kernel);

  std::array<rte_mbuf*, kLargestBurst> mbufs;
  const uint16_t count =
      rte_eth_rx_burst(setup_.port, setup_.queue, mbufs.data(),
                       static_cast<uint16_t>(std::min(frames.size(), mbufs.size())));
  std::transform(mbufs.begin(), mbufs.begin() + count, frames.begin(), frame_of);
  frames_received_ += count;
  return from_kernel + count;
}

// A driver that cannot tell shows none.
uint8_t EthdevQueues::backlog() {
  const auto has_arrived = [&](int quarter) {
    const auto offset = static_cast<uint16_t>(setup_.ring_size * quarter / 4);
    return rte_eth_rx_descriptor_status(setup_.port, setup_.queue, offset) == RTE_ETH_RX_DESC_DONE;
  };
  uint8_t quarters = 0;
  while (setup_.ring_size != 0 && quarters < 3 && has_arrived(quarters + 1)) ++quarters;
  return quarters;
}

size_t EthdevQueues::transmit(std::span<wire::Frame> frames, Instant /*now*/) {
  if (!usable()) return 0;
  const auto turn = setup_.shared_transmit != nullptr ? std::unique_lock(*setup_.shared_transmit)
                                                      : std::unique_lock<std::mutex>();
  std::array<rte_mbuf*, kLargestBurst> mbufs;
  size_t taken = 0;
  while (taken < frames.size()) {
    const auto count = static_cast<uint16_t>(std::min(frames.size() - taken, mbufs.size()));
    for (size_t i = 0; i < count; ++i) {
      const wire::Frame& frame = frames[taken + i];
      mbufs[i] = mbuf_of(frame);
      mbufs[i]->data_len = static_cast<uint16_t>(frame.size);
      mbufs[i]->pkt_len = frame.size;
    }
    const uint16_t sent = rte_eth_tx_burst(setup_.port, setup_.queue, mbufs.data(), count);
    taken += sent;
    if (sent < count) break;
  }
  return taken;
}

}  // namespace mrc::dpdk
