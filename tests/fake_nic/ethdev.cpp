// Preloaded, this stands in for DPDK's ethdev library, and makes a FakePort of each PCI device that
// EAL is told to take. The rest of DPDK is real.
#include <dlfcn.h>
#include <rte_eal.h>
#include <rte_flow.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <string_view>
#include <vector>

#include "fake_nic/fake_port.hpp"

namespace {

using mrc::test::FakePort;

// Never destroyed: the ports are closed after the exit handlers.
std::deque<FakePort>& ports() {
  static auto* const all = new std::deque<FakePort>;
  return *all;
}

template <typename Call>
int control(uint16_t id, Call call) {
  FakePort& port = ports().at(id);
  const auto held = port.control_call();
  if constexpr (std::is_void_v<decltype(call(port))>) {
    call(port);
    return 0;
  } else {
    return call(port);
  }
}

int accept(uint16_t id) {
  return control(id, [](FakePort& /*port*/) {});
}

}  // namespace

int rte_eal_init(int argc, char** argv) {
  constexpr std::string_view kAllow = "--allow=";
  std::vector<const char*> kept;
  std::vector<std::string> addresses;
  for (const std::string_view argument : std::span(argv, static_cast<size_t>(argc))) {
    if (argument.starts_with(kAllow)) {
      addresses.emplace_back(argument.substr(kAllow.size()));
    } else if (argument != "--in-memory") {
      kept.push_back(argument.data());
    }
  }
  kept.insert(kept.end(), {"--no-pci", "--no-huge", "--no-shconf", "-m", "256", nullptr});
  const auto real = reinterpret_cast<decltype(&rte_eal_init)>(dlsym(RTLD_NEXT, __func__));
  const int result = real(static_cast<int>(kept.size() - 1), const_cast<char**>(kept.data()));
  rte_timer_subsystem_init();
  for (const std::string& address : addresses)
    ports().emplace_back(static_cast<uint16_t>(ports().size()), address);
  return result;
}

int rte_eth_dev_get_port_by_name(const char* name, uint16_t* id) {
  const auto found = std::ranges::find(ports(), name, &FakePort::address);
  *id = static_cast<uint16_t>(found - ports().begin());
  return found != ports().end() ? 0 : -ENODEV;
}

int rte_eth_dev_owner_new(uint64_t* /*owner*/) { return 0; }
int rte_eth_dev_owner_set(uint16_t id, const rte_eth_dev_owner* /*owner*/) { return accept(id); }
int rte_eth_dev_socket_id(uint16_t /*id*/) { return SOCKET_ID_ANY; }
int rte_eth_dev_adjust_nb_rx_tx_desc(uint16_t id, uint16_t* /*rx*/, uint16_t* /*tx*/) {
  return accept(id);
}
int rte_eth_promiscuous_disable(uint16_t id) { return accept(id); }
// A physical function tells an untrusted virtual one that this worked, and ignores it.
int rte_eth_allmulticast_enable(uint16_t id) { return accept(id); }
int rte_eth_dev_flow_ctrl_get(uint16_t /*id*/, rte_eth_fc_conf* /*pause*/) { return -ENOTSUP; }
int rte_flow_isolate(uint16_t id, int /*set*/, rte_flow_error* /*error*/) { return accept(id); }

rte_flow* rte_flow_create(uint16_t id, const rte_flow_attr* /*attributes*/,
                          const rte_flow_item* /*pattern*/, const rte_flow_action* /*actions*/,
                          rte_flow_error* /*error*/) {
  return reinterpret_cast<rte_flow*>(&ports().at(id));
}

int rte_eth_dev_info_get(uint16_t id, rte_eth_dev_info* info) {
  return control(id, [&](FakePort& port) { port.describe(*info); });
}

int rte_eth_macaddr_get(uint16_t id, rte_ether_addr* mac) {
  return control(id, [&](FakePort& port) { *mac = std::bit_cast<rte_ether_addr>(port.mac); });
}

int rte_eth_dev_default_mac_addr_set(uint16_t id, rte_ether_addr* mac) {
  return control(id,
                 [&](FakePort& port) { port.mac = std::bit_cast<mrc::wire::MacAddress>(*mac); });
}

int rte_eth_dev_callback_register(uint16_t id, rte_eth_event_type event, rte_eth_dev_cb_fn callback,
                                  void* argument) {
  return control(id, [&](FakePort& port) { port.callbacks[event] = {callback, argument}; });
}

int rte_eth_dev_callback_unregister(uint16_t id, rte_eth_event_type event,
                                    rte_eth_dev_cb_fn /*callback*/, void* /*argument*/) {
  return control(id, [&](FakePort& port) { port.callbacks.erase(event); });
}

int rte_eth_dev_configure(uint16_t id, uint16_t /*rx_queues*/, uint16_t /*tx_queues*/,
                          const rte_eth_conf* conf) {
  return control(id, [&](FakePort& port) { return port.configure(*conf); });
}

int rte_eth_dev_set_mtu(uint16_t id, uint16_t mtu) {
  return control(id, [&](FakePort& port) { return port.set_mtu(mtu); });
}

int rte_eth_rx_queue_setup(uint16_t id, uint16_t /*queue*/, uint16_t /*descriptors*/,
                           unsigned /*socket*/, const rte_eth_rxconf* /*conf*/, rte_mempool* pool) {
  return control(id, [&](FakePort& port) { port.pool = pool; });
}

int rte_eth_tx_queue_setup(uint16_t id, uint16_t /*queue*/, uint16_t /*descriptors*/,
                           unsigned /*socket*/, const rte_eth_txconf* /*conf*/) {
  return accept(id);
}

int rte_eth_dev_set_mc_addr_list(uint16_t id, rte_ether_addr* groups, uint32_t count) {
  return control(id, [&](FakePort& port) { port.set_groups({groups, count}); });
}

int rte_eth_dev_vlan_filter(uint16_t id, uint16_t vlan, int /*on*/) {
  return control(id, [&](FakePort& port) { port.add_vlan(vlan); });
}

int rte_eth_dev_start(uint16_t id) {
  return control(id, [](FakePort& port) { return port.start(); });
}
int rte_eth_dev_stop(uint16_t id) {
  return control(id, [](FakePort& port) { port.stop(); });
}
int rte_eth_dev_reset(uint16_t id) {
  return control(id, [](FakePort& port) { return port.reset(); });
}
int rte_eth_dev_close(uint16_t id) {
  return control(id, [](FakePort& port) { port.report("closed"); });
}

int rte_eth_link_get_nowait(uint16_t id, rte_eth_link* link) {
  return control(id, [&](FakePort& port) { port.read_link(*link); });
}

int rte_eth_stats_get(uint16_t id, rte_eth_stats* counts) {
  return control(id, [&](FakePort& port) {
    port.wait_for_firmware();
    *counts = {};
    counts->imissed = 7;
    counts->opackets = port.frames_sent();
  });
}
