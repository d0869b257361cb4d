// Prints the instructions and the cycles that the library spends to send and to receive a packet.
// Two engines run on one core, joined by ports that copy nothing. Sending includes posting,
// handling the acknowledgements and polling the CQ. Receiving includes sending acknowledgements.
//
// Virtual machines seldom have performance counters. So instructions are counted by
// single-stepping, and cycles are the elapsed time divided by the time of one addition.
//
// usage: packet_cost MESSAGE_BYTES
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "sim/host.hpp"
#include "support/instructions.hpp"

using namespace mrc;

namespace {

constexpr path::Plane kPlanes = 4;
constexpr uint32_t kDepth = 128;
constexpr transport::DomainId kDomain{1};

struct HandingPort final : engine::Port {
  HandingPort() : Port(up) {}

  size_t receive(std::span<wire::Frame> frames, Instant /*now*/) override {
    const size_t count = std::min(frames.size(), inbox.size());
    for (wire::Frame& frame : frames.first(count)) frame = inbox.pop();
    return count;
  }
  size_t transmit(std::span<wire::Frame> frames, Instant /*now*/) override {
    for (const wire::Frame& frame : frames) peer->inbox.push(frame);
    return frames.size();
  }

  std::atomic<bool> up = true;
  Ring<wire::Frame> inbox{1024};
  HandingPort* peer = nullptr;
};

transport::Settings end_settings(uint8_t number) {
  transport::Settings settings;
  settings.address = {{0xFD}};
  settings.address.bytes.back() = number;
  settings.routing.mode = path::RoutingMode::kSrv6;
  settings.links.assign(kPlanes, {.destination = {{2}}, .source = {{2}}});
  return settings;
}

struct BenchEnd {  // NOLINT(clang-analyzer-optin.performance.Padding): in order of construction
  BenchEnd(uint8_t number, wire::FramePool& pool, uint32_t size)
      : buffer(size),
        shared(end_settings(number), memory, directory, pool, number),
        engine(shared, pool, {&ports[0], &ports[1], &ports[2], &ports[3]}, exchange, 0),
        region(memory, {kDomain, buffer.data(), size, 0, IBV_ACCESS_REMOTE_WRITE}),
        qp(engine, {kDomain,
                    {kDepth, 0, 1, 0, 0},
                    false,
                    transport::Ordering::kMrc,
                    &cq,
                    &cq,
                    [](const auto& failure) { throw Error(EIO, "{}", failure.cause); }}) {}

  void connect(BenchEnd& peer) {
    for (path::Plane plane = 0; plane < kPlanes; ++plane) ports[plane].peer = &peer.ports[plane];
    ibv_qp_attr verbs{};
    verbs.path_mtu = IBV_MTU_4096;
    verbs.dest_qp_num = peer.qp.protocol().number();
    verbs.ah_attr.is_global = 1;
    verbs.ah_attr.grh.dgid = std::bit_cast<ibv_gid>(peer.shared.settings.address);
    const auto move_to = [&](ibv_qp_state state, unsigned mask) {
      verbs.qp_state = state;
      qp.modify({&verbs, IBV_QP_STATE | mask});
    };
    move_to(IBV_QPS_INIT, 0);
    move_to(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN);
    move_to(IBV_QPS_RTS, IBV_QP_SQ_PSN);
  }

  std::vector<uint8_t> buffer;
  std::array<HandingPort, kPlanes> ports;
  transport::MemoryTable memory{1};
  transport::Directory directory;
  engine::Exchange exchange{1};
  transport::EngineShared shared;
  engine::Engine engine;
  transport::MemoryRegion region;
  transport::CompletionQueue cq{kDepth, [](auto /*event*/) {}};
  engine::ScheduledQp qp;
};

class Pair {  // NOLINT(clang-analyzer-optin.performance.Padding): likewise
 public:
  explicit Pair(uint32_t size)
      : sender_(1, pool_, size), receiver_(2, pool_, size), piece_{0, size, sender_.region.key()} {
    sender_.connect(receiver_);
    receiver_.connect(sender_);
    write_.sg_list = &piece_;
    write_.num_sge = 1;
    write_.opcode = IBV_WR_RDMA_WRITE;
    write_.wr.rdma = {0, receiver_.region.key()};
  }

  // Returns what `meter` measures per packet, for the sender and for the receiver.
  template <typename Meter>
  std::array<double, 2> cost(uint64_t packets, Meter meter) {
    std::array<double, 2> sums{};
    const uint64_t before = received();
    while (received() < before + packets) {
      now_ += 2us;
      sums[0] += meter([this] { send(); });
      sums[1] += meter([this] { receiver_.engine.poll(now_); });
    }
    for (double& sum : sums) sum /= static_cast<double>(received() - before);
    return sums;
  }

 private:
  static constexpr uint32_t kSignalEvery = 16;

  uint64_t received() const {
    return receiver_.shared.counters.total(&transport::PlaneCounters::packets_received);
  }

  void send() {
    for (; posted_ - completed_ < kDepth; ++posted_) {
      write_.send_flags = (posted_ + 1) % kSignalEvery == 0 ? IBV_SEND_SIGNALED : 0;
      if (sender_.qp.post_send(write_, now_) != 0) throw Error(EIO, "a post was refused");
    }
    sender_.engine.poll(now_);
    std::array<ibv_wc, kDepth / kSignalEvery> completions;
    completed_ += kSignalEvery * sender_.cq.poll(completions).count;
  }

  sim::HeapFrames pool_;
  BenchEnd sender_;
  BenchEnd receiver_;
  ibv_sge piece_;
  ibv_send_wr write_{};
  Instant now_{1s};
  uint64_t posted_ = 0;
  uint64_t completed_ = 0;
};

constexpr auto kNanoseconds = [](auto work) {
  const Instant start = std::chrono::steady_clock::now();
  work();
  return static_cast<double>((std::chrono::steady_clock::now() - start).count());
};

constexpr auto kInstructions = [](auto work) {
  return static_cast<double>(test::instructions_of(work));
};

double cycles_per_nanosecond() {
  constexpr int kRounds = 100000;
  return 8 * kRounds / kNanoseconds([] {
           for (uint64_t sum = 0, step = 1, round = 0; round < kRounds; ++round) {
#pragma GCC unroll 8
             for (int i = 0; i < 8; ++i) asm volatile("" : "+r"(sum += step), "+r"(step));
           }
         });
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 2) return 2;
  const auto pair = std::make_unique<Pair>(std::stoul(argv[1]));
  // A shared host only ever adds time, so the best of many short runs is taken.
  std::array<double, 2> least{1e9, 1e9};
  double frequency = 0;
  for (int run = 0; run < 300; ++run) {
    const auto times = pair->cost(2048, kNanoseconds);
    for (const int side : {0, 1}) least[side] = std::min(least[side], times[side]);
    frequency = std::max(frequency, cycles_per_nanosecond());
  }
  const auto instructions = pair->cost(64, kInstructions);
  fmt::print(R"({{"send instructions": {:.0f}, "send cycles": {:.0f}, )"
             R"("receive instructions": {:.0f}, "receive cycles": {:.0f}}})"
             "\n",
             instructions[0], least[0] * frequency, instructions[1], least[1] * frequency);
}
