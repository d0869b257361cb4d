#include "packet/packet_socket.hpp"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>

#include "base/error.hpp"
#include "wire/network_headers.hpp"

namespace mrc::dpdk {
namespace {

constexpr size_t kBlockSize = 64 << 10;
constexpr size_t kSlotHeadroom = 128;  // A slot also holds the kernel's header and Ethernet's.

// Copies a frame out of the ring, and puts back the VLAN tag that the kernel removed. Returns false
// if the frame is truncated or too long.
bool copy_from_slot(const tpacket2_hdr& slot, wire::Frame& frame) {
  const uint8_t* bytes = reinterpret_cast<const uint8_t*>(&slot) + slot.tp_mac;
  const size_t tag_size = (slot.tp_status & TP_STATUS_VLAN_VALID) != 0 ? sizeof(wire::VlanTag) : 0;
  frame.size = static_cast<uint32_t>(slot.tp_len + tag_size);
  if (slot.tp_snaplen != slot.tp_len || slot.tp_len < ETH_HLEN || frame.size > wire::kFrameCapacity)
    return false;

  constexpr size_t kAddresses = offsetof(wire::EthernetHeader, ether_type);
  const std::array<uint16_t, 2> tag{htons(slot.tp_vlan_tpid), htons(slot.tp_vlan_tci)};
  std::memcpy(frame.data, bytes, kAddresses);
  std::memcpy(frame.data + kAddresses, tag.data(), tag_size);
  std::memcpy(frame.data + kAddresses + tag_size, bytes + kAddresses, slot.tp_len - kAddresses);
  return true;
}

}  // namespace

void PacketSocket::Unmap::operator()(uint8_t* ring) const { munmap(ring, size); }

PacketSocket::PacketSocket(const NetworkInterface& interface, const FrameFilter& filter,
                           uint32_t mtu, uint16_t vlan, size_t ring_frames)
    : socket_(UniqueFd::from(
          [] { return socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); })),
      slot_size_(TPACKET_ALIGN(mtu + kSlotHeadroom)),
      slots_per_block_(kBlockSize / slot_size_),
      slots_((ring_frames / slots_per_block_ + 1) * slots_per_block_),
      ring_(nullptr, {slots_ / slots_per_block_ * kBlockSize}) {
  const auto check = [&](bool worked, const char* step) {
    if (!worked) throw Error(EIO, "port {}: cannot {}: {}", interface.name(), step, errno_text());
  };
  const auto set = [&](int level, int name, const auto& value, const char* step) {
    check(setsockopt(socket_.get(), level, name, &value, sizeof value) == 0, step);
  };
  check(static_cast<bool>(socket_), "open a packet socket");
  const int index = interface.index().value_or(-1);
  const auto blocks = static_cast<unsigned>(slots_ / slots_per_block_);

  std::vector<sock_filter> program = filter.program();
  set(SOL_SOCKET, SO_ATTACH_FILTER,
      sock_fprog{static_cast<uint16_t>(program.size()), program.data()}, "filter it");
  set(SOL_SOCKET, SO_SNDBUF, 4 << 20, "size its send buffer");
  set(SOL_PACKET, PACKET_ADD_MEMBERSHIP, packet_mreq{index, PACKET_MR_ALLMULTI, 0, {}},
      "receive multicast for neighbour discovery");
  // Unless it is promiscuous, a NIC drops the tags for which the kernel has no VLAN interface.
  if (vlan != 0) {
    set(SOL_PACKET, PACKET_ADD_MEMBERSHIP, packet_mreq{index, PACKET_MR_PROMISC, 0, {}},
        "make it promiscuous for its VLAN");
  }
  set(SOL_PACKET, PACKET_VERSION, int{TPACKET_V2}, "choose a ring");
  set(SOL_PACKET, PACKET_RX_RING,
      tpacket_req{kBlockSize, blocks, static_cast<unsigned>(slot_size_),
                  static_cast<unsigned>(slots_)},
      "make a ring of rx_descriptors frames");
  const ForkLock no_fork;
  void* ring =
      mmap(nullptr, blocks * kBlockSize, PROT_READ | PROT_WRITE, MAP_SHARED, socket_.get(), 0);
  check(ring != MAP_FAILED, "map its ring");
  ring_.reset(static_cast<uint8_t*>(ring));
  // A child's copy of the mapping would keep the socket open, and the interface promiscuous.
  madvise(ring, blocks * kBlockSize, MADV_DONTFORK);

  sockaddr_ll address{};
  address.sll_family = AF_PACKET;
  address.sll_protocol = htons(ETH_P_ALL);
  address.sll_ifindex = index;
  check(bind(socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0,
        "bind to it");
}

tpacket2_hdr& PacketSocket::slot_at(size_t index) const {
  return *reinterpret_cast<tpacket2_hdr*>(ring_.get() + index / slots_per_block_ * kBlockSize +
                                          index % slots_per_block_ * slot_size_);
}

uint8_t PacketSocket::quarters_full() const {
  const auto has_arrived = [&](size_t quarter) {
    const std::atomic_ref status(slot_at((next_slot_ + slots_ * quarter / 4) % slots_).tp_status);
    return (status.load(std::memory_order_relaxed) & TP_STATUS_USER) != 0;
  };
  uint8_t quarters = 0;
  while (quarters < 3 && has_arrived(quarters + 1)) ++quarters;
  return quarters;
}

size_t PacketSocket::receive(std::span<wire::Frame> frames, wire::FramePool& pool) {
  size_t count = 0;
  for (size_t turn = 0; turn < frames.size(); ++turn) {
    tpacket2_hdr& slot = slot_at(next_slot_);
    const std::atomic_ref status(slot.tp_status);
    if ((status.load(std::memory_order_acquire) & TP_STATUS_USER) == 0) break;
    const auto frame = frames.subspan(count, 1);
    if (!pool.allocate(frame)) {
      ++times_pool_empty_;
      break;
    }
    if (copy_from_slot(slot, frame[0])) {
      ++count;
    } else {
      ++frames_refused_;
      pool.release(frame);
    }
    status.store(TP_STATUS_KERNEL, std::memory_order_release);
    if (++next_slot_ == slots_) next_slot_ = 0;
  }
  return count;
}

uint64_t PacketSocket::take_missed_count() {
  tpacket_stats counts{};
  socklen_t size = sizeof counts;
  getsockopt(socket_.get(), SOL_PACKET, PACKET_STATISTICS, &counts, &size);
  return counts.tp_drops;
}

// The C library's send() is a cancellation point, and the program's threads come here when they
// post or poll.
int PacketSocket::send(const wire::Frame& frame) const {
  const long sent =
      syscall(SYS_sendto, socket_.get(), frame.data, size_t{frame.size}, 0, nullptr, 0);
  return sent >= 0 ? 0 : errno;
}

void PacketSocket::clear_error() const {
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
}

}  // namespace mrc::dpdk
