#include "dpdk/ethdev_queues.hpp"

#include <rte_ethdev.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <thread>
#include <utility>

#include "base/thread.hpp"

namespace mrc::dpdk {
namespace {

// mlx5 and bnxt walk every waiting completion to count them, so counting after each burst would
// slow the receiver down just when it is behind.
constexpr Duration kBacklogSampleInterval = 50us;

// Joins a chained frame into its first mbuf. A NIC chains mbufs when its receive buffers are
// smaller than the frame, which can happen however large the mbufs are: e1000 uses a power of two,
// and gve at most 4096 bytes. The first mbuf has room for any MRC frame. A longer frame loses its
// tail, and the parser counts it as truncated.
[[gnu::noinline]] void join_segments(rte_mbuf* head) {
  if (rte_pktmbuf_linearize(head) == 0) return;
  rte_pktmbuf_free(std::exchange(head->next, nullptr));
  head->nb_segs = 1;
  head->pkt_len = head->data_len;
}

// Some NICs strip VLAN tags unasked, as Intel's virtual functions do, but the parser checks the
// tag.
void restore_tags(std::span<rte_mbuf*> mbufs) {
  for (rte_mbuf*& mbuf : mbufs) {
    const auto* header = rte_pktmbuf_mtod(mbuf, const rte_ether_hdr*);
    if ((mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) != 0 &&
        header->ether_type != RTE_BE16(RTE_ETHER_TYPE_VLAN))
      rte_vlan_insert(&mbuf);
  }
}

}  // namespace

// The NIC's checksum flags are ignored: MRC's UDP checksum is 0, and the iCRC protects the packet.
size_t EthdevQueues::receive(std::span<wire::Frame> frames, Instant now) {
  if (!setup_.receives) return 0;
  if (!usable()) {
    // Frames may arrive while the InterruptGate is open. Their sender has already tried to wake the
    // engine, and will not try again, so the engine must poll again by itself.
    next_poll_at_ = link() ? now + 200us : kNever;
    return 0;
  }
  next_poll_at_ = kNever;
  const std::unique_lock in_burst(*this, std::try_to_lock);
  // A reset or a close may have stopped the port just before the lock was taken.
  if (!in_burst || !link().load(std::memory_order_relaxed)) return 0;
  std::optional<NoCancellation> no_cancellation;
  if (setup_.has_cancellation_points) no_cancellation.emplace();
  const size_t from_kernel = setup_.kernel_frames != nullptr && !frames.empty()
                                 ? setup_.kernel_frames->receive(frames.first(1), *setup_.pool)
                                 : 0;
  frames = frames.subspan(from_kernel);

  std::array<rte_mbuf*, kLargestBurst> mbufs;
  const uint16_t count =
      rte_eth_rx_burst(setup_.port, setup_.queue, mbufs.data(),
                       static_cast<uint16_t>(std::min(frames.size(), mbufs.size())));
  if (setup_.has_vlan) restore_tags(std::span(mbufs).first(count));
  for (size_t i = 0; i < count; ++i) {
    if (mbufs[i]->nb_segs > 1) [[unlikely]]
      join_segments(mbufs[i]);
    frames[i] = frame_of(mbufs[i]);
  }
  if (count < frames.size()) {
    backlog_ = 0;
  } else if (setup_.ring_size != 0 && now - backlog_measured_at_ >= kBacklogSampleInterval) {
    backlog_ = measure_backlog();
    backlog_measured_at_ = now;
  }
  frames_received_.store(frames_received() + count, std::memory_order_relaxed);
  return from_kernel + count;
}

// Returns how many quarters of the receive ring are full, or 0 if the driver cannot tell.
uint8_t EthdevQueues::measure_backlog() const {
  if (const int waiting = rte_eth_rx_queue_count(setup_.port, setup_.queue); waiting >= 0)
    return static_cast<uint8_t>(std::min(waiting * 4 / setup_.ring_size, 3));
  const auto has_arrived = [&](int quarter) {
    const auto offset = static_cast<uint16_t>(setup_.ring_size * quarter / 4);
    return rte_eth_rx_descriptor_status(setup_.port, setup_.queue, offset) == RTE_ETH_RX_DESC_DONE;
  };
  uint8_t quarters = 0;
  while (quarters < 3 && has_arrived(quarters + 1)) ++quarters;
  return quarters;
}

// Spinning is safe, because a burst lasts microseconds and its thread takes no other lock
// meanwhile.
void EthdevQueues::lock() {
  while (!try_lock()) std::this_thread::yield();
}

size_t EthdevQueues::transmit(std::span<wire::Frame> frames, Instant /*now*/) {
  if (!usable()) return 0;
  const std::unique_lock in_burst(*this, std::try_to_lock);
  if (!in_burst || !link().load(std::memory_order_relaxed)) return 0;
  std::optional<NoCancellation> no_cancellation;
  if (setup_.has_cancellation_points) no_cancellation.emplace();
  const auto turn = setup_.shared_transmit != nullptr ? std::unique_lock(*setup_.shared_transmit)
                                                      : std::unique_lock<std::mutex>();
  frames_offered_.store(frames_offered() + frames.size(), std::memory_order_relaxed);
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
