// Estimates the rate of one engine on a real NIC, which this program does not have. The engine
// sends 64 KiB writes into, or receives them from, a ring of frames that is too large for the
// core's own caches, as a NIC's DMA would leave them. The time includes the acknowledgements. The
// peer runs on the same core, between the timed stretches, and no driver's work is counted.
//
// usage: beside_nic send|receive BUFFER_BYTES
#include <fmt/format.h>

#include <memory>
#include <string>

#include "frame_ring.hpp"
#include "joined_engines.hpp"

using namespace mrc;

namespace {

constexpr uint32_t kMessage = 64 << 10;
constexpr double kTimedNanoseconds = 3e8;

// The receiver places nothing, so that it does not push the sender's buffer out of the caches.
double gbps_of_sender(size_t buffer_size) {
  FrameRing data(1024);
  FrameRing acks(128);
  const auto sender = std::make_unique<BenchEnd>(1, data, buffer_size);
  const auto receiver =
      std::make_unique<BenchEnd>(2, acks, buffer_size, congestion::CcSettings{},
                                 transport::Placer{[](uint8_t*, const uint8_t*, size_t, void*) {}});
  Writer writer(*sender, *receiver, kMessage);
  double time = 0;
  for (Instant now{1s}; time < kTimedNanoseconds; now += 2us) {
    time += nanoseconds_of([&] { writer.run(now); });
    receiver->engine.poll(now);
  }
  return 8 * static_cast<double>(sender->shared.counters.bytes_acknowledged) / time;
}

// The sender's window is large enough to fill the ring with 2,048 frames before the receiver runs.
double gbps_of_receiver(size_t buffer_size) {
  FrameRing data(2048 + 64);
  FrameRing acks(256);
  const congestion::CcSettings window{.fixed = true, .window = 16 << 20};
  const auto sender = std::make_unique<BenchEnd>(1, data, buffer_size, window);
  const auto receiver = std::make_unique<BenchEnd>(2, acks, buffer_size, window);
  Writer writer(*sender, *receiver, kMessage);
  double time = 0;
  for (Instant now{1s}; time < kTimedNanoseconds; now += 2us) {
    while (writer.run(now)) continue;
    time += nanoseconds_of([&] {
      while (receiver->engine.poll(now)) continue;
    });
  }
  return 8 * static_cast<double>(receiver->shared.counters.data_bytes) / time;
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 3) return 2;
  const std::string side = argv[1];
  const size_t buffer_size = std::stoul(argv[2]);
  if ((side != "send" && side != "receive") || buffer_size == 0 || buffer_size % kMessage != 0)
    return 2;
  fmt::print("{{\"BW_average\": {:.2f}}}\n",
             side == "send" ? gbps_of_sender(buffer_size) : gbps_of_receiver(buffer_size));
}
