// Measures the cost of handing a received frame to the engine that owns the frame's QP. A port
// replays 4 KiB writes to a QP that does not exist, so the owning engine only parses each frame and
// checks its iCRC.
//
// usage: hand_over CORE CORE
#include <fmt/format.h>

#include <atomic>
#include <memory>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "engine/engine.hpp"
#include "pinning.hpp"

using namespace mrc;

namespace {

constexpr size_t kFrames = 1024;

Instant clock_now() { return std::chrono::steady_clock::now(); }

transport::Settings bench_settings() {
  transport::Settings settings;
  settings.address = *wire::IpAddress::parse("fd00::1");
  settings.links.push_back({.destination = {{2}}, .source = {{2}}});
  return settings;
}

struct Replay final : engine::Port, wire::FramePool {
  Replay() : Port(up) {}

  void address_to(uint32_t qpn) {
    wire::Route route;
    route.destination = bench_settings().address;
    route.destination_qp = qpn;
    const std::vector<uint8_t> payload(wire::kMaxPathMtu, 1);
    for (size_t i = 0; i < kFrames; ++i) {
      wire::FrameWriter writer(&storage[i * wire::kFrameCapacity], {}, wire::FrameTemplate(route),
                               {}, {}, sizeof(wire::Meth) + sizeof(wire::Reth) + payload.size());
      writer.start(wire::Opcode::kWriteMiddle, {});
      writer.append<wire::Meth>();
      writer.append<wire::Reth>();
      writer.append_payload(payload.data(), payload.size());
      frame_size = writer.finish();
    }
  }

  size_t receive(std::span<wire::Frame> frames, Instant /*now*/) override {
    if (frame_size == 0) return 0;
    for (wire::Frame& frame : frames)
      frame = {&storage[next++ % kFrames * wire::kFrameCapacity], nullptr, frame_size};
    return frames.size();
  }
  size_t transmit(std::span<wire::Frame> frames, Instant /*now*/) override { return frames.size(); }
  bool allocate(std::span<wire::Frame> /*frames*/) override { return false; }
  void release(std::span<const wire::Frame> /*frames*/) override {}

  std::atomic<bool> up = true;
  std::vector<uint8_t> storage = std::vector<uint8_t>(kFrames * wire::kFrameCapacity);
  uint32_t frame_size = 0;
  size_t next = 0;
};

struct BenchEngine {
  BenchEngine(engine::Exchange& exchange, unsigned index)
      : engine(shared, port, {&port}, exchange, index) {}

  // Only the polls that handled a frame count towards the time.
  double nanoseconds_per_frame() {
    Duration busy{};
    for (Instant time = clock_now(), end = time + 500ms; time < end;) {
      const bool moved = engine.poll(time);
      const Instant before = std::exchange(time, clock_now());
      if (moved) busy += time - before;
    }
    const uint64_t frames =
        shared.counters.dropped(transport::Drop::kUnknownQp) + shared.counters.frames_handed_over;
    return static_cast<double>(busy.count()) / static_cast<double>(frames);
  }

  Replay port;
  transport::MemoryTable memory{1};
  transport::Directory directory;
  transport::EngineShared shared{bench_settings(), memory, directory, port, 1};
  engine::Engine engine;
};

double kept_by_first_of(unsigned engines) {
  engine::Exchange exchange(engines);
  const auto first = std::make_unique<BenchEngine>(exchange, 0);
  first->port.address_to(0x100);
  return first->nanoseconds_per_frame();
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 3) return 2;
  pin_to(argv[1]);
  const double alone = kept_by_first_of(1);
  const double kept = kept_by_first_of(2);

  engine::Exchange exchange(2);
  const auto lender = std::make_unique<BenchEngine>(exchange, 0);
  const auto reader = std::make_unique<BenchEngine>(exchange, 1);
  lender->port.address_to(0xF00000);
  double read = 0;
  std::thread other([&] {
    pin_to(argv[2]);
    read = reader->nanoseconds_per_frame();
  });
  const double lent = lender->nanoseconds_per_frame();
  other.join();
  fmt::print(R"({{"alone": {:.1f}, "kept": {:.1f}, "lent": {:.1f}, "read": {:.1f}}})"
             "\n",
             alone, kept, lent, read);
}
