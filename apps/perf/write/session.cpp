#include "perf/write/session.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <random>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "perf/common/tcp.hpp"

namespace mrc::perf {
namespace {

constexpr Duration kAttentionInterval = 5ms;
constexpr size_t kValidationBytes = 4 << 20;
constexpr size_t kLargestDoubleBuffered = 64 << 20;

size_t padded(uint32_t size) { return (size_t{size} + 63) / 64 * 64; }

}  // namespace

Session::Session(const Options& options, Endpoint& endpoint, ControlChannel& control)
    : options_(options), endpoint_(endpoint), control_(control), progress_(options, endpoint) {
  own_ = {.link = endpoint.info().link,
          .largest_mtu = endpoint.largest_mtu(),
          .tx_depth = options.tx_depth,
          .rx_depth = options.rx_depth,
          .revision = 1,
          // The bare link has no acknowledgements, from which a timeline is made.
          .wants_timeline = options.json_file && !options.plain && !options.raw,
          .shared_ports = endpoint.info().shared_ports};
  peer_ = greet(control, options, own_);
  register_buffers();
  connect();
  await_planes();
  barrier();
  // Without this wait, a short run would leave out the planes whose neighbours answered last.
  endpoint.await_next_hops(peer_.queue_pairs.address, [&] { control_.attend(now()); });
  silence_hint_ =
      "TCP works, but no MRC packet gets through; check the cables, addresses and faults with mrc "
      "doctor --peer";
  prove_path(0);
  const uint32_t largest_packet = std::min(mtu(), options.sizes.back());
  silence_hint_ = fmt::format(
      "small frames pass, but not IP packets of {} bytes; raise the MTU along the "
      "path, or lower the path MTU with -m",
      largest_packet + endpoint.info().header_bytes);
  prove_path(largest_packet);
  silence_hint_ = "the data path worked at the start, and has died on every plane";
  barrier();
  baseline_ = endpoint.counters();
  // evs_used counts each EV once, so the EVs that the set-up used must not be subtracted from it.
  baseline_.erase("evs_used");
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

void Session::register_buffers() {
  for (const uint32_t size : options_.sizes)
    bytes_per_qp_ = std::max(bytes_per_qp_, slots(size) * padded(size));
  const size_t source_size = options_.sends() ? bytes_per_qp_ * options_.qps : 0;
  const size_t target_size = options_.receives() ? bytes_per_qp_ * options_.qps : 0;
  Buffer::check_room(source_size + target_size);
  source_.emplace(endpoint_.pd(), source_size, options_.hugepages && source_size > 0,
                  !options_.strict_order);
  target_.emplace(endpoint_.pd(), target_size, options_.hugepages && target_size > 0,
                  !options_.strict_order);
}

void Session::connect() {
  own_.queue_pairs = endpoint_.identity();
  own_.target_address = reinterpret_cast<uintptr_t>(target_->data());
  own_.target_key = target_->rkey();
  own_.seed = uint64_t{std::random_device()()} << 32;
  exchange_queues(control_, own_, peer_);
  endpoint_.connect(peer_.queue_pairs, mtu());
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

Session::RoundStart Session::begin_round() {
  ++round_;
  if (std::exchange(needs_new_qps_, false)) {
    endpoint_.destroy_qps();
    endpoint_.create_qps();
    connect();
  }
  const RoundStart start{now(), endpoint_.traffic()};
  barrier();
  extend_timeline();
  progress_.start(now());
  return start;
}

void Session::end_round() {
  extend_timeline();
  progress_.erase();
  barrier();
}

void Session::extend_timeline() {
  const mrc_ext_traffic traffic = endpoint_.traffic();
  timeline_.add(now(), traffic);
}

void Session::attend_now(Instant time) {
  next_attention_ = time + kAttentionInterval;
  control_.attend(time);
  if (round_ > 0) extend_timeline();
  progress_.update(time);
}

void Session::rest() {
  if (!options_.events) std::this_thread::yield();
  attend(now());
}

void Session::fail(const ibv_wc& completion) {
  control_.attend(now());  // If the peer has failed, its own reason is the more useful one.
  if (completion.status == IBV_WC_RETRY_EXC_ERR) {
    throw Error(EIO, "the peer never answered (IBV_WC_RETRY_EXC_ERR) between {} and {}: {}",
                own_.queue_pairs.address.to_string(), peer_.queue_pairs.address.to_string(),
                silence_hint_);
  }
  throw Error(EIO, "a request on QP {:#08x} to {} failed: {}", completion.qp_num,
              peer_.queue_pairs.address.to_string(), ibv_wc_status_str(completion.status));
}

}  // namespace mrc::perf
