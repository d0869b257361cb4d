#include "dpdk/flow_rules.hpp"

#include <rte_ethdev.h>
#include <rte_flow.h>

#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <vector>

#include "base/error.hpp"

namespace mrc::dpdk {
namespace {

[[noreturn]] void fail_rule(const std::string& name, const rte_flow_error& error) {
  throw Error(EIO,
              "port {}: cannot steer MRC's packets away from the kernel: {}; that needs "
              "CAP_NET_RAW and CAP_NET_ADMIN",
              name, error.message != nullptr ? error.message : "the driver gives no reason");
}

// With no VLAN item, mlx5 matches tagged and untagged frames alike.
void add_rule(uint16_t port, const std::string& name, unsigned queues,
              std::vector<rte_flow_item> pattern, uint64_t hashed) {
  pattern.insert(pattern.begin(), {RTE_FLOW_ITEM_TYPE_ETH, nullptr, nullptr, nullptr});
  pattern.push_back({RTE_FLOW_ITEM_TYPE_END, nullptr, nullptr, nullptr});

  std::vector<uint16_t> numbers(queues);
  std::iota(numbers.begin(), numbers.end(), 0);
  rte_flow_action_rss spread{};
  spread.types = hashed;
  spread.queue_num = queues;
  spread.queue = numbers.data();
  const rte_flow_action_queue first{0};
  const std::array<rte_flow_action, 2> actions{
      queues > 1 ? rte_flow_action{RTE_FLOW_ACTION_TYPE_RSS, &spread}
                 : rte_flow_action{RTE_FLOW_ACTION_TYPE_QUEUE, &first},
      rte_flow_action{RTE_FLOW_ACTION_TYPE_END, nullptr}};

  rte_flow_attr attributes{};
  attributes.ingress = 1;
  rte_flow_error error{};
  if (rte_flow_create(port, &attributes, pattern.data(), actions.data(), &error) == nullptr)
    fail_rule(name, error);
}

template <typename Item>
struct Match {
  Item value{};
  Item mask{};

  rte_flow_item as(rte_flow_item_type type) const { return {type, &value, nullptr, &mask}; }
};

Match<rte_flow_item_ipv6> ipv6_towards(const wire::IpAddress& address, size_t prefix_bytes) {
  Match<rte_flow_item_ipv6> match;
  std::memcpy(&match.value.hdr.dst_addr, address.bytes.data(), prefix_bytes);
  std::memset(&match.mask.hdr.dst_addr, 0xFF, prefix_bytes);
  return match;
}

}  // namespace

void isolate_port(uint16_t port, const std::string& name) {
  if (rte_flow_error error{}; rte_flow_isolate(port, 1, &error) != 0) fail_rule(name, error);
}

void steer_own_traffic(uint16_t port, const std::string& name, const transport::Settings& settings,
                       unsigned queues) {
  Match<rte_flow_item_udp> udp;
  udp.value.hdr.dst_port = htobe16(settings.dialect.udp_port);
  udp.mask.hdr.dst_port = UINT16_MAX;
  Match<rte_flow_item_ipv4> ipv4;
  ipv4.value.hdr.dst_addr = std::bit_cast<uint32_t>(settings.address.v4());
  ipv4.mask.hdr.dst_addr = UINT32_MAX;
  const auto ipv6 = ipv6_towards(settings.address, sizeof settings.address);
  add_rule(port, name, queues,
           {settings.address.is_v4() ? ipv4.as(RTE_FLOW_ITEM_TYPE_IPV4)
                                     : ipv6.as(RTE_FLOW_ITEM_TYPE_IPV6),
            udp.as(RTE_FLOW_ITEM_TYPE_UDP)},
           RTE_ETH_RSS_UDP);

  if (settings.routing.mode != path::RoutingMode::kSrv6) return;
  const auto block =
      ipv6_towards(settings.routing.usid_block, settings.routing.usid_block_bits / 8);
  add_rule(port, name, queues, {block.as(RTE_FLOW_ITEM_TYPE_IPV6)}, RTE_ETH_RSS_IPV6);
}

}  // namespace mrc::dpdk
