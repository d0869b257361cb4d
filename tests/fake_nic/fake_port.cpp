#include "fake_nic/fake_port.hpp"

#include <fmt/format.h>
#include <net/if.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>
#include <utility>

#include "base/environment.hpp"
#include "base/network_interface.hpp"

namespace mrc::test {
namespace {

constexpr size_t kTaggedHeader = RTE_ETHER_HDR_LEN + 4;

Instant now() { return std::chrono::steady_clock::now(); }

// The name is abstract, and so belongs to the test's network namespace.
sockaddr_un socket_of(const std::string& address) {
  sockaddr_un name{AF_UNIX};
  address.copy(name.sun_path + 1, address.size());
  return name;
}

std::string setting(const std::string& name, const std::string& otherwise) {
  const std::string all = " " + environment("FAKE_NIC").value_or("");
  const size_t at = all.find(" " + name + "=");
  if (at == std::string::npos) return otherwise;
  const size_t value = at + name.size() + 2;
  return all.substr(value, all.find(' ', value) - value);
}

uint32_t number(const std::string& name, uint32_t otherwise = 0) {
  return static_cast<uint32_t>(std::stoul(setting(name, std::to_string(otherwise))));
}

}  // namespace

const Habits& Habits::current() {
  static const auto* const habits = new Habits{.driver = setting("driver", "net_fake"),
                                               .interface = setting("interface", ""),
                                               .max_mtu = number("max_mtu", 9000),
                                               .accepted_mtu = number("accepted_mtu", 9000),
                                               .buffer = number("buffer", 16384),
                                               .cannot_chain = number("cannot_chain") != 0,
                                               .needs_scatter = number("needs_scatter") != 0,
                                               .strips_tags = number("strips_tags") != 0,
                                               .slow = number("slow") != 0,
                                               .churn = number("churn") != 0,
                                               .flood = number("flood"),
                                               .reset_after = number("reset_after"),
                                               .hangs_silently = number("hangs_silently") != 0,
                                               .failed_resets = number("failed_resets"),
                                               .recover_after = number("recover_after")};
  return *habits;
}

FakePort::FakePort(uint16_t id, std::string address) : id_(id), address_(std::move(address)) {
  mac = {{2, 0, 0, 0, static_cast<uint8_t>(address_.at(6)), static_cast<uint8_t>(address_.back())}};
  rte_timer_init(&watchdog_);
  rte_eth_fp_ops[id].rxq = rte_eth_fp_ops[id].txq = {
      &queue_, reinterpret_cast<decltype(rte_ethdev_qdata::clbk)>(&no_callback_)};
  rte_eth_fp_ops[id].rx_pkt_burst = [](void* port, rte_mbuf** mbufs, uint16_t count) {
    return static_cast<FakePort*>(port)->receive({mbufs, count});
  };
  rte_eth_fp_ops[id].tx_pkt_burst = [](void* port, rte_mbuf** mbufs, uint16_t count) {
    return static_cast<FakePort*>(port)->transmit({mbufs, count});
  };
  rte_eth_fp_ops[id].rx_queue_count = [](void* port) {
    ++static_cast<FakePort*>(port)->backlog_counts_;
    return std::invoke_result_t<eth_rx_queue_count_t, void*>{0};
  };
}

void FakePort::report(const std::string& text) const {
  fmt::print(stderr, "fake {}: {}\n", address_, text);
}

void FakePort::require(bool holds, const char* rule) const {
  if (holds) return;
  report(fmt::format("this rule was broken: {}", rule));
  std::abort();
}

std::unique_lock<std::mutex> FakePort::control_call() {
  std::unique_lock held(control_, std::try_to_lock);
  require(held.owns_lock(), "control calls on one port do not overlap");
  // One call may have been on its way when the event came.
  require(!recovering_ || ++calls_in_recovery_ <= 1, "a recovering port gets no control calls");
  return held;
}

void FakePort::describe(rte_eth_dev_info& info) const {
  info = {};
  info.driver_name = habits_.driver.c_str();
  info.if_index = if_nametoindex(habits_.interface.c_str());
  info.dev_flags = &flags_;
  info.max_rx_queues = info.max_tx_queues = 1;
  info.max_mtu = UINT16_MAX;  // e1000 leaves this at ethdev's default.
  info.max_rx_pktlen = habits_.max_mtu + RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN;
  info.rx_offload_capa =
      RTE_ETH_RX_OFFLOAD_VLAN_FILTER | (habits_.cannot_chain ? 0 : RTE_ETH_RX_OFFLOAD_SCATTER);
}

int FakePort::configure(const rte_eth_conf& conf) {
  if (started_) return -EBUSY;
  if (conf.rxmode.mtu > habits_.max_mtu) return -EINVAL;
  if (const auto kernels = NetworkInterface(habits_.interface).mtu()) {
    require(conf.rxmode.mtu == *kernels, "the MTU of the kernel's interface is left alone");
    device_mtu_ = *kernels;
  }
  configured_mtu_ = conf.rxmode.mtu;
  link_interrupts_ = conf.intr_conf.lsc != 0;
  scatter_ = (conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_SCATTER) != 0;
  return 0;
}

int FakePort::set_mtu(uint16_t mtu) {
  if (mtu > habits_.accepted_mtu) return -EINVAL;
  device_mtu_ = mtu;
  return 0;
}

int FakePort::start() {
  if (configured_mtu_ == 0 || pool == nullptr) return -EINVAL;
  if (habits_.needs_scatter && !scatter_ && device_mtu_ > habits_.buffer) return -EINVAL;
  // As with VFIO, only one process can have the port.
  socket_ = UniqueFd(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const sockaddr_un name = socket_of(address_);
  if (bind(socket_.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0)
    return -EBUSY;
  const auto watch = [](rte_timer* /*timer*/, void* argument) {
    auto& port = *static_cast<FakePort*>(argument);
    if (port.hung_ && !port.recovering_ && !port.habits_.hangs_silently)
      port.raise(RTE_ETH_EVENT_INTR_RESET);
  };
  rte_timer_reset(&watchdog_, rte_get_timer_hz() / 100, PERIODICAL, rte_lcore_id(), watch, this);
  started_ = true;
  if (habits_.churn) std::thread([this] { churn(); }).detach();
  report(fmt::format("started with an MTU of {}", device_mtu_));
  return 0;
}

void FakePort::stop() {
  started_ = false;
  rte_timer_stop_sync(&watchdog_);
  socket_ = {};
}

// The port forgets all that it was told, and comes back with another MAC.
int FakePort::reset() {
  stop();
  std::this_thread::sleep_for(50ms);
  if (resets_++ < habits_.failed_resets) return -EIO;
  configured_mtu_ = 0;
  device_mtu_ = RTE_ETHER_MTU;
  pool = nullptr;
  ++mac.bytes[1];
  set_groups({});
  vlans_.clear();
  hung_ = false;
  return 0;
}

void FakePort::read_link(rte_eth_link& link) {
  if (habits_.slow && bursts_ > 0) {
    require(now() - last_link_query_ > 500ms, "a slow link query is seldom made");
    wait_for_firmware();
    last_link_query_ = now();
    report("answered a slow link query");
  }
  link = {};
  link.link_speed = RTE_ETH_SPEED_NUM_100G;
  link.link_status = started_ && !link_interrupts_ ? RTE_ETH_LINK_UP : RTE_ETH_LINK_DOWN;
}

// The call also lasts until the engine has polled, which it cannot while the caller has its lock.
void FakePort::wait_for_firmware() {
  if (!habits_.slow || bursts_ == 0) return;
  const uint64_t before = bursts_;
  const Instant deadline = now() + 4s;
  do {
    std::this_thread::sleep_for(20ms);
    require(now() < deadline, "the engine runs during a firmware command");
  } while (bursts_ == before);
}

void FakePort::set_groups(std::span<const rte_ether_addr> groups) {
  const std::lock_guard held(filters_);
  groups_.assign(groups.begin(), groups.end());
  report(fmt::format("hears {} groups", groups_.size()));
}

void FakePort::add_vlan(uint16_t vlan) {
  const std::lock_guard held(filters_);
  vlans_.insert(vlan);
}

bool FakePort::accepts(std::span<const uint8_t> frame) {
  const std::lock_guard held(filters_);
  const auto& header = *reinterpret_cast<const rte_ether_hdr*>(frame.data());
  if (hung_ || frame.size() > device_mtu_ + kTaggedHeader) return false;
  if (!habits_.interface.empty()) return true;  // The kernel's filters apply.
  if (be16toh(header.ether_type) == RTE_ETHER_TYPE_VLAN &&
      !vlans_.contains(frame[14] << 8 | frame[15]))
    return false;
  const auto is_addressed = [&](const auto& address) {
    return std::memcmp(&address, &header.dst_addr, RTE_ETHER_ADDR_LEN) == 0;
  };
  return is_addressed(mac) || is_addressed(wire::MacAddress::broadcast()) ||
         std::ranges::any_of(groups_, is_addressed);
}

rte_mbuf* FakePort::deliver(std::span<const uint8_t> frame) const {
  rte_mbuf* head = nullptr;
  do {
    rte_mbuf* segment = rte_pktmbuf_alloc(pool);
    require(segment != nullptr, "the pool has mbufs for the ring");
    const auto size =
        std::min<size_t>({frame.size(), habits_.buffer, rte_pktmbuf_tailroom(segment)});
    std::memcpy(rte_pktmbuf_append(segment, static_cast<uint16_t>(size)), frame.data(), size);
    frame = frame.subspan(size);
    if (head != nullptr) rte_pktmbuf_chain(head, segment);
    if (head == nullptr) head = segment;
  } while (!frame.empty() && !habits_.cannot_chain);
  if (habits_.strips_tags) rte_vlan_strip(head);
  return head;
}

uint16_t FakePort::receive(std::span<rte_mbuf*> mbufs) {
  require(started_, "a stopped port is not polled");
  if (++bursts_ <= habits_.flood) return receive_flood(mbufs);
  uint16_t count = 0;
  std::array<uint8_t, 16384> frame;
  while (count < mbufs.size()) {
    const ssize_t size = recv(socket_.get(), frame.data(), frame.size(), 0);
    if (size < 0) break;
    const auto bytes = std::span(frame).first(static_cast<size_t>(size));
    if (!accepts(bytes)) continue;
    mbufs[count++] = deliver(bytes);
    count_frame();
  }
  return count;
}

uint16_t FakePort::receive_flood(std::span<rte_mbuf*> mbufs) {
  if (bursts_ == 1) flood_start_ = now();
  if (bursts_ == habits_.flood) {
    report(fmt::format("counted its backlog {} times in {} us", backlog_counts_,
                       (now() - flood_start_) / 1us));
  }
  const std::array<uint8_t, 60> frame{};
  for (rte_mbuf*& mbuf : mbufs) mbuf = deliver(frame);
  return static_cast<uint16_t>(mbufs.size());
}

void FakePort::count_frame() {
  if (++frames_ == habits_.reset_after) hung_ = true;
  if (frames_ == habits_.recover_after) std::thread([this] { recover(); }).detach();
}

uint16_t FakePort::transmit(std::span<rte_mbuf*> mbufs) {
  require(started_, "a stopped port is given no frames");
  std::string far_end = address_;
  far_end.at(6) = far_end.at(6) == 'a' ? 'b' : 'a';
  const sockaddr_un name = socket_of(far_end);
  uint16_t count = 0;
  for (rte_mbuf* mbuf : mbufs) {
    require(mbuf->nb_segs == 1, "chains are sent only with that offload");
    const bool is_full = !hung_ && mbuf->data_len <= device_mtu_ + kTaggedHeader &&
                         sendto(socket_.get(), rte_pktmbuf_mtod(mbuf, void*), mbuf->data_len, 0,
                                reinterpret_cast<const sockaddr*>(&name), sizeof name) < 0 &&
                         errno == EAGAIN;
    if (is_full) break;
    rte_pktmbuf_free(mbuf);
    if (!hung_) ++frames_sent_;
    ++count;
  }
  return count;
}

void FakePort::raise(rte_eth_event_type event) {
  if (const auto found = callbacks.find(event); found != callbacks.end())
    found->second.first(id_, event, found->second.second, nullptr);
}

// DPDK does not promise that the multicast list outlasts this.
void FakePort::recover() {
  raise(RTE_ETH_EVENT_ERR_RECOVERING);
  recovering_ = true;
  hung_ = true;
  set_groups({});
  std::this_thread::sleep_for(300ms);
  hung_ = false;
  recovering_ = false;
  raise(RTE_ETH_EVENT_RECOVERY_SUCCESS);
}

void FakePort::churn() {
  constexpr uint64_t kMark = 0x5555AAAA5555AAAA;
  const auto mark_of = [](rte_mbuf* mbuf) { return rte_pktmbuf_mtod(mbuf, volatile uint64_t*); };
  for (std::array<rte_mbuf*, 32> mbufs; started_;) {
    require(rte_pktmbuf_alloc_bulk(pool, mbufs.data(), mbufs.size()) == 0, "the pool is whole");
    for (rte_mbuf* mbuf : mbufs) *mark_of(mbuf) = kMark;
    for (rte_mbuf* mbuf : mbufs) {
      require(*mark_of(mbuf) == kMark, "an mbuf has one owner");
      rte_pktmbuf_free(mbuf);
    }
  }
}

}  // namespace mrc::test
