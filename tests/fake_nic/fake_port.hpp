// A PCI NIC that behaves as the source of real drivers says, in ways that no emulator shows.
//
// It always has these habits:
//  - It carries 1500 bytes until rte_eth_dev_set_mtu() is called, as ENA and gve do.
//  - It hears only the multicast groups and VLANs that it was given, as a virtual function does.
//  - Its link interrupt never comes, so with interrupts on the link reads as down.
// FAKE_NIC, a list such as "buffer=2048 slow=1", turns on the others; see Habits. It reports on
// stderr, and aborts the process when a rule of DPDK's is broken.
#pragma once

#include <rte_ethdev.h>
#include <rte_timer.h>

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/non_movable.hpp"
#include "base/time.hpp"
#include "base/unique_fd.hpp"
#include "wire/address.hpp"

namespace mrc::test {

struct Habits {
  static const Habits& current();

  std::string driver;
  std::string interface;   // The kernel shares the port, as with mlx5.
  uint32_t max_mtu;        // It advertises this.
  uint32_t accepted_mtu;   // It refuses more than this, as a virtual function may.
  uint32_t buffer;         // A longer frame arrives as a chain.
  bool cannot_chain;       // Such a frame is cut off instead.
  bool needs_scatter;      // It refuses to start with chains unless that offload is on.
  bool strips_tags;        // It moves a VLAN tag from the frame to the mbuf.
  bool slow;               // A link query or a reading of its counters takes 20 ms.
  bool churn;              // A thread of the driver's takes mbufs from the pool, as bnxt's does.
  uint32_t flood;          // It starts with this many full bursts of other protocols' frames.
  uint32_t reset_after;    // After so many frames its watchdog timer asks for a reset, as in ENA.
  bool hangs_silently;     // The timer does not ask, as in igb's virtual function.
  uint32_t failed_resets;  // So many resets fail before one works.
  uint32_t recover_after;  // After so many frames it resets itself, as bnxt does.
};

// Its cable leads from bus 0a to the same function on bus 0b, and is a pair of Unix sockets.
class FakePort : NonMovable {
 public:
  FakePort(uint16_t id, std::string address);

  const std::string& address() const { return address_; }
  void report(const std::string& text) const;
  void require(bool holds, const char* rule) const;

  // Each control call begins with this, and holds the lock that it returns.
  std::unique_lock<std::mutex> control_call();
  void describe(rte_eth_dev_info& info) const;
  int configure(const rte_eth_conf& conf);
  int set_mtu(uint16_t mtu);
  uint64_t frames_sent() const { return frames_sent_; }
  int start();
  void stop();
  int reset();
  void read_link(rte_eth_link& link);
  void wait_for_firmware();

  rte_mempool* pool = nullptr;
  wire::MacAddress mac{};
  std::map<rte_eth_event_type, std::pair<rte_eth_dev_cb_fn, void*>> callbacks;
  void set_groups(std::span<const rte_ether_addr> groups);
  void add_vlan(uint16_t vlan);

 private:
  uint16_t receive(std::span<rte_mbuf*> mbufs);
  uint16_t receive_flood(std::span<rte_mbuf*> mbufs);
  uint16_t transmit(std::span<rte_mbuf*> mbufs);
  bool accepts(std::span<const uint8_t> frame);
  rte_mbuf* deliver(std::span<const uint8_t> frame) const;
  void count_frame();
  void raise(rte_eth_event_type event);
  void recover();
  void churn();

  const Habits& habits_ = Habits::current();
  const uint16_t id_;
  const std::string address_;
  void* queue_ = this;
  void* no_callback_ = nullptr;
  uint32_t flags_ = RTE_ETH_DEV_INTR_LSC;
  rte_timer watchdog_{};
  UniqueFd socket_;

  std::mutex control_;
  bool link_interrupts_ = false;
  bool scatter_ = false;
  uint32_t configured_mtu_ = 0;
  uint32_t device_mtu_ = RTE_ETHER_MTU;
  uint32_t resets_ = 0;
  Instant last_link_query_ = kLongAgo;

  std::mutex filters_;
  std::vector<rte_ether_addr> groups_;
  std::set<uint16_t> vlans_;

  std::atomic<bool> started_ = false;
  std::atomic<bool> hung_ = false;
  std::atomic<uint64_t> frames_sent_ = 0;
  std::atomic<bool> recovering_ = false;
  std::atomic<unsigned> calls_in_recovery_ = 0;
  std::atomic<uint64_t> bursts_ = 0;
  uint64_t frames_ = 0;
  uint64_t backlog_counts_ = 0;
  Instant flood_start_;
};

}  // namespace mrc::test
