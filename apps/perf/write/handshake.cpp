#include "perf/write/handshake.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>
#include <vector>

#include "common/printable.hpp"
#include "wire/transport_headers.hpp"

namespace mrc::perf {
namespace {

// An end sends no keep-alives while it registers memory, which takes long for many gigabytes.
constexpr Duration kLongestSetup = 120s;

Json options_to_match(const Options& options) {
  const auto on = [](bool flag) { return flag ? "on" : "off"; };
  const bool sweep = options.sizes.size() > 1;
  return {
      {"the tool", name_of(options.tool)},
      {"the version", MRC_VERSION},
      {"-s/--size", sweep ? "--all" : std::to_string(options.sizes[0])},
      {"-n/--iters", options.timed() ? "unused" : std::to_string(options.iterations)},
      {"-D/--duration", options.timed() ? fmt::format("{}", to_seconds(options.duration)) : "off"},
      {"-q/--qp", std::to_string(options.qps)},
      {"--idle_qps", std::to_string(options.idle_qps)},
      {"--buffer", std::to_string(options.buffer_size)},
      {"-b/--bidirectional", on(options.bidirectional)},
      {"--reversed", on(options.reversed)},
      {"--raw", on(options.raw)},
      {"--write_with_imm", on(options.immediates)},
      {"--data_validation", on(options.validate)},
      {"--perform_warm_up", on(options.warm_up)},
      {"--run_infinitely", on(options.endless)}};
}

void check_same_fabric(const std::string& own_link, const std::string& peer_link, bool is_client) {
  if (own_link == peer_link) return;
  throw PeerError(
      EINVAL,
      "the two ends are not on one link. With no configuration, mrc0 reaches only a process of\n"
      "the same user, on the same host, with the same MRC_LINK and IPC namespace. Between hosts,\n"
      "write this to /etc/mrc/mrc.toml (or pass --config FILE) on each, with its own address\n"
      "and ports, as `mrc init PORT...` does:\n\n"
      "    [device]\n"
      "    address = \"fd00::{}\"\n\n"
      "    [[port]]                  # one per plane\n"
      "    device = \"0000:3b:00.0\"   # a PCI address or an interface name\n",
      is_client ? 2 : 1);
}

}  // namespace

Side greet(ControlChannel& control, const Options& options, const Side& own) {
  // A server listens before it opens its device, and a NIC's driver may take long to start.
  constexpr Duration kLongestStart = 60s;
  const Json terms = options_to_match(options);
  const Json hello =
      control.exchange("hello",
                       {{"options", terms},
                        {"link", own.link},
                        {"mtu", own.largest_mtu},
                        {"tx_depth", own.tx_depth},
                        {"rx_depth", own.rx_depth},
                        {"revision", own.revision},
                        {"wants_timeline", own.wants_timeline},
                        {"shared_ports", own.shared_ports}},
                       options.is_client() ? kLongestStart : ControlChannel::kLongestSilence);
  std::vector<std::string> differences;
  for (const auto& item : terms.items()) {
    const std::string theirs = hello.at("options").value(item.key(), "unknown");
    const std::string ours = item.value();
    if (theirs == ours) continue;
    differences.push_back(
        fmt::format("{} is {} here and {} there", item.key(), ours, printable(theirs)));
  }
  if (!differences.empty()) {
    throw PeerError(EINVAL, "the options differ from those of {}: {}; give both ends the same",
                    control.peer(), fmt::join(differences, "; "));
  }
  Side peer{hello.at("link"),
            hello.at("mtu"),
            hello.at("tx_depth"),
            hello.at("rx_depth"),
            hello.value("revision", 0U),
            hello.value("wants_timeline", false),
            hello.value("shared_ports", "")};
  check_same_fabric(own.link, peer.link, options.is_client());
  if (!std::has_single_bit(peer.largest_mtu) || peer.largest_mtu < wire::kMinPathMtu ||
      peer.tx_depth == 0 || peer.rx_depth == 0)
    control.refuse_stranger();
  return peer;
}

void exchange_queues(ControlChannel& control, const Side& own, Side& peer) {
  const Json theirs = control.exchange("queues",
                                       {{"gid", own.queue_pairs.address.bytes},
                                        {"qpns", own.queue_pairs.qpns},
                                        {"psn", own.queue_pairs.first_psn},
                                        {"address", own.target_address},
                                        {"key", own.target_key},
                                        {"seed", own.seed}},
                                       kLongestSetup);
  theirs.at("gid").get_to(peer.queue_pairs.address.bytes);
  theirs.at("qpns").get_to(peer.queue_pairs.qpns);
  theirs.at("psn").get_to(peer.queue_pairs.first_psn);
  theirs.at("address").get_to(peer.target_address);
  theirs.at("key").get_to(peer.target_key);
  theirs.at("seed").get_to(peer.seed);
  const bool same_host = !own.shared_ports.empty() && peer.shared_ports == own.shared_ports;
  if (peer.queue_pairs.address == own.queue_pairs.address && !same_host) {
    throw PeerError(EINVAL, "both ends have the address {}; give each its own in its config file",
                    own.queue_pairs.address.to_string());
  }
  if (peer.queue_pairs.qpns.size() != own.queue_pairs.qpns.size()) control.refuse_stranger();
}

}  // namespace mrc::perf
