#include "perf/session.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <random>
#include <span>
#include <thread>
#include <vector>

#include "perf/tcp.hpp"

namespace mrc::perf {
namespace {

constexpr Duration kAttentionInterval = 5ms;
// Registering many gigabytes keeps an end from showing that it is alive.
constexpr Duration kLongestSetup = 120s;
constexpr size_t kValidationBytes = 4 << 20;
constexpr size_t kLargestDoubleBuffered = 64 << 20;

size_t padded(uint32_t size) { return (size_t{size} + 63) / 64 * 64; }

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
      "the same user, on the same host, with the same MRC_LINK. Between hosts, write this to\n"
      "/etc/mrc/mrc.toml (or pass --config FILE) on each, with its own address and ports,\n"
      "as `mrc init PORT...` does:\n\n"
      "    [device]\n"
      "    address = \"fd00::{}\"\n\n"
      "    [[port]]                  # one per plane\n"
      "    device = \"0000:3b:00.0\"   # a PCI address or an interface name\n",
      is_client ? 2 : 1);
}

}  // namespace

Session::Session(const Options& options, Endpoint& endpoint, ControlChannel& control)
    : options_(options), endpoint_(endpoint), control_(control), progress_(options, endpoint) {
  agree_on_options();
  connect();
  await_planes();
  barrier();
  silence_hint_ =
      "TCP works, but no MRC packet gets through; check the cables, addresses and faults with mrc "
      "doctor --peer";
  prove_path(0);
  const uint32_t largest_packet = std::min(mtu_, options.sizes.back());
  silence_hint_ = fmt::format(
      "small frames pass, but not IP packets of {} bytes; raise the MTU along the "
      "path, or lower the path MTU with -m",
      largest_packet + endpoint.info().header_bytes);
  prove_path(largest_packet);
  silence_hint_ = "the data path worked at the start, and has died on every plane";
  barrier();
  baseline_ = endpoint.counters();
  baseline_.erase("evs_used");
}

void Session::agree_on_options() {
  const Json own = options_to_match(options_);
  const Json hello = control_.exchange("hello", {{"options", own},
                                                 {"link", endpoint_.info().link},
                                                 {"mtu", endpoint_.largest_mtu()},
                                                 {"tx_depth", options_.tx_depth},
                                                 {"rx_depth", options_.rx_depth}});
  std::vector<std::string> differences;
  for (const auto& item : own.items()) {
    const std::string theirs = hello.at("options").value(item.key(), "unknown");
    if (theirs == item.value()) continue;
    differences.push_back(fmt::format("{} is {} here and {} there", item.key(),
                                      item.value().get<std::string>(), theirs));
  }
  if (!differences.empty()) {
    throw PeerError(EINVAL, "the options differ from those of {}: {}; give both ends the same",
                    control_.peer(), fmt::join(differences, "; "));
  }
  check_same_fabric(endpoint_.info().link, hello.at("link"), options_.is_client());
  mtu_ = std::min(endpoint_.largest_mtu(), hello.at("mtu").get<uint32_t>());
  own_.tx_depth = options_.tx_depth;
  own_.rx_depth = options_.rx_depth;
  peer_.tx_depth = std::max(hello.at("tx_depth").get<uint32_t>(), 1U);
  peer_.rx_depth = std::max(hello.at("rx_depth").get<uint32_t>(), 1U);
}

uint32_t Session::slots(uint32_t size) const {
  if (options_.buffer_size != 0) {
    return static_cast<uint32_t>(std::max<size_t>(
        options_.buffer_size / options_.qps / std::max<size_t>(padded(size), 64), 1));
  }
  if (!options_.validate || options_.tool == Tool::kLatency || size > kLargestDoubleBuffered)
    return 1;
  const size_t fitting = kValidationBytes / options_.qps / std::max<size_t>(padded(size), 1);
  return static_cast<uint32_t>(
      std::min<size_t>(std::max<size_t>(fitting, 2), std::min(own_.tx_depth, peer_.tx_depth)));
}

size_t Session::offset(size_t qp, uint64_t message, uint32_t size) const {
  const bool takes_turns = options_.validate || options_.buffer_size != 0;
  return qp * bytes_per_qp_ + (takes_turns ? message % slots(size) * padded(size) : 0);
}

void Session::connect() {
  for (const uint32_t size : options_.sizes)
    bytes_per_qp_ = std::max(bytes_per_qp_, slots(size) * padded(size));
  const size_t source_size = options_.sends() ? bytes_per_qp_ * options_.qps : 0;
  const size_t target_size = options_.receives() ? bytes_per_qp_ * options_.qps : 0;
  Buffer::check_room(source_size + target_size);
  source_.emplace(endpoint_.pd(), source_size, options_.hugepages && source_size > 0);
  target_.emplace(endpoint_.pd(), target_size, options_.hugepages && target_size > 0);

  own_.queue_pairs = endpoint_.identity();
  own_.target_address = reinterpret_cast<uintptr_t>(target_->data());
  own_.target_key = target_->rkey();
  own_.seed = uint64_t{std::random_device()()} << 32;
  const Json theirs = control_.exchange("queues",
                                        {{"gid", own_.queue_pairs.address.bytes},
                                         {"qpns", own_.queue_pairs.qpns},
                                         {"psn", own_.queue_pairs.first_psn},
                                         {"address", own_.target_address},
                                         {"key", own_.target_key},
                                         {"seed", own_.seed}},
                                        kLongestSetup);
  theirs.at("gid").get_to(peer_.queue_pairs.address.bytes);
  theirs.at("qpns").get_to(peer_.queue_pairs.qpns);
  theirs.at("psn").get_to(peer_.queue_pairs.first_psn);
  theirs.at("address").get_to(peer_.target_address);
  theirs.at("key").get_to(peer_.target_key);
  theirs.at("seed").get_to(peer_.seed);
  if (peer_.queue_pairs.address == own_.queue_pairs.address) {
    throw PeerError(EINVAL, "both ends have the address {}; give each its own in its config file",
                    own_.queue_pairs.address.to_string());
  }
  endpoint_.connect(peer_.queue_pairs, mtu_);
}

void Session::await_planes() {
  const auto down = endpoint_.await_planes([&] { control_.attend(now()); });
  if (down.empty()) return;
  fmt::print(stderr, "{}: no link on {}; using the other planes\n", name_of(options_.tool),
             fmt::join(down, ", "));
}

void Session::describe_write(ibv_send_wr& write, ibv_sge& piece, size_t offset,
                             uint32_t size) const {
  piece = {reinterpret_cast<uintptr_t>(source_->data() + offset), size, source_->lkey()};
  write.next = nullptr;
  write.sg_list = &piece;
  write.num_sge = size > 0 ? 1 : 0;
  write.opcode = IBV_WR_RDMA_WRITE;
  write.send_flags = size <= options_.inline_size ? IBV_SEND_INLINE : 0;
  write.wr.rdma = {peer_.target_address + offset, peer_.target_key};
}

void Session::prove_path(uint32_t size) {
  if (!options_.sends()) return;
  ibv_send_wr write{};
  ibv_sge piece{};
  describe_write(write, piece, 0, size);
  write.send_flags |= IBV_SEND_SIGNALED;
  endpoint_.post(0, write);
  std::span<const ibv_wc> completions;
  while ((completions = endpoint_.poll()).empty()) idle();
  check(completions[0]);
}

void Session::barrier() { control_.exchange("ready", nullptr); }

void Session::begin_round() {
  ++round_;
  barrier();
  progress_.start(now());
}

void Session::end_round() {
  progress_.erase();
  barrier();
}

void Session::send_figures(const Figures& figures) { control_.send("figures", figures); }

Figures Session::receive_figures() { return control_.receive("figures").get<Figures>(); }

Counters Session::exchange_totals() {
  Counters totals = endpoint_.counters() - baseline_;
  totals["bytes_verified"] = bytes_verified_;
  for (const auto& [name, value] : control_.exchange("totals", totals).get<Counters>())
    totals[name] += value;
  return totals;
}

void Session::attend_now(Instant time) {
  next_attention_ = time + kAttentionInterval;
  control_.attend(time);
  progress_.update(time);
}

void Session::rest() {
  if (!options_.events) std::this_thread::yield();
  attend(now());
}

void Session::fail(const ibv_wc& completion) {
  control_.attend(now());  // the peer's own account is the better one
  if (completion.status == IBV_WC_RETRY_EXC_ERR) {
    throw Error(EIO, "the peer never answered (IBV_WC_RETRY_EXC_ERR) between {} and {}: {}",
                own_.queue_pairs.address.to_string(), peer_.queue_pairs.address.to_string(),
                silence_hint_);
  }
  throw Error(EIO, "a request on QP {:#08x} to {} failed: {}", completion.qp_num,
              peer_.queue_pairs.address.to_string(), ibv_wc_status_str(completion.status));
}

}  // namespace mrc::perf
