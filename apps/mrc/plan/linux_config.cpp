// Configs for a switch on which the Linux kernel forwards, with FRR or without it.
#include <fmt/format.h>

#include <span>
#include <string>
#include <vector>

#include "mrc/plan/switch_plan.hpp"

namespace mrc::cli {
namespace {

std::vector<std::string> sid_interface_commands() {
  return {
      fmt::format("ip link show {0} >/dev/null 2>&1 || ip link add {0} type dummy", kSidInterface),
      fmt::format("ip link set {} up", kSidInterface)};
}

std::string sid_command(const std::string& sid) {
  return fmt::format(
      "ip -6 route replace {}/48 encap seg6local action End flavors next-csid lblen 32 nflen 16 "
      "dev {}",
      sid, kSidInterface);
}

std::string port_command(const SwitchPort& port) {
  return fmt::format("ip link set {} mtu 9000 up", port.interface);
}

// Only the commands are indented, so that a script can pick them out.
std::string frr_opening_comments(const SwitchPlan& plan) {
  std::string text = fmt::format(
      "! {}\n"
      "! This switch needs FRR 10.3 or later, with zebra, mgmtd and staticd, on Linux 6.1 or "
      "later.\n"
      "! It neither trims nor marks.\n"
      "! FRR installs its SID only if {} exists, and it sets no MTU. So run the indented commands\n"
      "! below as root after each boot, and then load this file with vtysh -f or as frr.conf.\n",
      plan.node.name(), kSidInterface);
  const auto add = [&](const std::string& command) { text += fmt::format("!   {}\n", command); };
  for (const std::string& command : sid_interface_commands()) add(command);
  for (const SwitchPort& port : plan.ports) add(port_command(port));
  for (const std::string& sid : std::span(plan.sids).subspan(1)) {
    text += "! FRR 10.3 refuses a second uN SID, so this one goes straight to the kernel.\n";
    add(sid_command(sid));
  }
  return text;
}

}  // namespace

std::string linux_switch_script(const SwitchPlan& plan) {
  std::string text = fmt::format(
      "#!/bin/sh\n# {}, on Linux 6.1 or later. It neither trims nor marks.\nset -e\n"
      "echo 1 >/proc/sys/net/ipv6/conf/all/forwarding\n",
      plan.node.name());
  for (const std::string& command : sid_interface_commands()) text += command + "\n";
  for (const std::string& sid : plan.sids) text += sid_command(sid) + "\n";
  for (const SwitchPort& port : plan.ports) {
    text += fmt::format("\n# To {}\n{}\n", port.neighbour.name(), port_command(port));
    text += fmt::format("ip -6 address replace {} dev {} nodad\n", port.address, port.interface);
    text += fmt::format("ip -6 route replace {}/48 via {} dev {}\n", port.route, port.next_hop,
                        port.interface);
  }
  return text;
}

std::string frr_switch_config(const SwitchPlan& plan) {
  std::string text = frr_opening_comments(plan) + "ipv6 forwarding\n";
  for (const SwitchPort& port : plan.ports) {
    text += fmt::format("interface {}\n description {}\n ipv6 address {}\nexit\n", port.interface,
                        port.neighbour.name(), port.address);
  }
  text += fmt::format(
      "segment-routing\n"
      " srv6\n"
      "  locators\n"
      "   locator MRC0\n"
      "    prefix {0}/48 block-len 32 node-len 16 func-bits 0\n"
      "    behavior usid\n"
      "   exit\n"
      "  exit\n"
      "  static-sids\n"
      "   sid {0}/48 locator MRC0 behavior uN\n"
      "  exit\n"
      " exit\n"
      "exit\n",
      plan.sids.front());
  for (const SwitchPort& port : plan.ports)
    text += fmt::format("ipv6 route {}/48 {} {}\n", port.route, port.next_hop, port.interface);
  return text;
}

}  // namespace mrc::cli
