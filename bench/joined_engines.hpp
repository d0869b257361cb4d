// Two engines on one core, joined by ports that hand frames over without copying them.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <span>

#include "base/error.hpp"
#include "base/ring.hpp"
#include "engine/engine.hpp"
#include "measuring.hpp"

namespace mrc {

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
  Ring<wire::Frame> inbox{4096};
  HandingPort* peer = nullptr;
};

// One engine with four ports, a buffer and a QP.
struct BenchEnd {  // NOLINT(clang-analyzer-optin.performance.Padding): in order of construction
  static constexpr path::Plane kPlanes = 4;
  static constexpr uint32_t kDepth = 128;
  static constexpr transport::DomainId kDomain{1};

  static transport::Settings settings_of(uint8_t number, const congestion::CcSettings& congestion) {
    transport::Settings settings;
    settings.address = {{0xFD}};
    settings.address.bytes.back() = number;
    settings.routing.mode = path::RoutingMode::kSrv6;
    settings.links.assign(kPlanes, {.destination = {{2}}, .source = {{2}}});
    settings.congestion = congestion;
    return settings;
  }

  BenchEnd(uint8_t number, wire::FramePool& pool, size_t buffer_size,
           const congestion::CcSettings& congestion = {},
           transport::Placer placer = transport::Placer::into_memory())
      : buffer(buffer_size),
        shared(settings_of(number, congestion), memory, directory, pool, number, 0, placer),
        engine(shared, pool, {&ports[0], &ports[1], &ports[2], &ports[3]}, exchange, 0),
        region(memory, {kDomain, buffer.data(), buffer_size, 0, IBV_ACCESS_REMOTE_WRITE}),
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

  HugeBuffer buffer;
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

// Connects two ends, and keeps the first one's send queue full of writes that go through the
// buffers in order.
class Writer : NonMovable {
 public:
  Writer(BenchEnd& sender, BenchEnd& receiver, uint32_t size)
      : sender_(sender), piece_{0, size, sender.region.key()} {
    sender.connect(receiver);
    receiver.connect(sender);
    write_.sg_list = &piece_;
    write_.num_sge = 1;
    write_.opcode = IBV_WR_RDMA_WRITE;
    write_.wr.rdma = {0, receiver.region.key()};
  }

  // Posts, runs the engine once and polls the CQ. Returns whether any frame moved.
  bool run(Instant now) {
    for (; posted_ - completed_ < BenchEnd::kDepth; ++posted_) {
      write_.send_flags = (posted_ + 1) % kSignalEvery == 0 ? IBV_SEND_SIGNALED : 0;
      const ibv_send_wr* list = &write_;
      if (sender_.qp.post_list(list, now) != 0) throw Error(EIO, "a post was refused");
      const uint64_t next = piece_.addr + piece_.length;
      piece_.addr = write_.wr.rdma.remote_addr = next < sender_.buffer.size() ? next : 0;
    }
    const bool moved = sender_.engine.poll(now);
    std::array<ibv_wc, BenchEnd::kDepth / kSignalEvery> completions;
    completed_ += kSignalEvery * sender_.cq.poll(completions).count;
    return moved;
  }

 private:
  static constexpr uint32_t kSignalEvery = 16;

  BenchEnd& sender_;
  ibv_sge piece_;
  ibv_send_wr write_{};
  uint64_t posted_ = 0;
  uint64_t completed_ = 0;
};

}  // namespace mrc
