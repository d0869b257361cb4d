// Times the forwarding loop of `mrc serve` alone on a core, with full frames, between one client
// and a ring of frames like beside_nic's. The client runs on the same core, between the timed
// stretches, and no driver's work is counted.
//
// usage: forwarding send|receive
#include <fmt/format.h>

#include <string>

#include "frame_ring.hpp"
#include "measuring.hpp"
#include "support/played_client.hpp"

using namespace mrc;

namespace {

constexpr size_t kPayload = 4096;
constexpr double kTimedNanoseconds = 3e8;

// Sends into the void, and receives whatever the ring's buffers hold.
struct RingPort final : engine::Port {
  RingPort(FrameRing& frames, uint32_t frame_size) : Port(up), ring(frames), size(frame_size) {}

  size_t receive(std::span<wire::Frame> frames, Instant /*now*/) override {
    frames = frames.first(std::min(frames.size(), arrived));
    ring.allocate(frames);
    for (wire::Frame& frame : frames) frame.size = size;
    arrived -= frames.size();
    return frames.size();
  }
  size_t transmit(std::span<wire::Frame> frames, Instant /*now*/) override { return frames.size(); }

  std::atomic<bool> up = true;
  FrameRing& ring;
  uint32_t size;
  size_t arrived = 0;
};

double gbps_of_forwarder(bool sends) {
  const auto rules = std::make_unique<serve::FrameRules>(test::served_settings(1));
  const wire::IpAddress own = rules->settings().address;
  const std::vector<uint8_t> frame = test::packet_of(rules->settings().links[0],
                                                     {.source = own,
                                                      .destination = own,
                                                      .encapsulation = wire::Encapsulation::kSrv6,
                                                      .destination_qp = 99},
                                                     wire::Opcode::kWriteOnly, wire::WriteHeaders{},
                                                     sizeof(wire::WriteHeaders) + kPayload);
  const size_t slots = sends ? 1024 : 2048;
  FrameRing ring(slots);
  RingPort port(ring, frame.size());
  serve::Clients clients;
  test::PlayedClient client(clients, 0);
  const auto forwarder = std::make_unique<serve::Forwarder>(*rules, clients, ring,
                                                            std::vector<engine::Port*>{&port}, 1);
  const Instant now{1s};
  forwarder->poll(now);
  for (size_t slot = 0; slot < slots; ++slot) {
    wire::Frame buffer{};
    ring.allocate({&buffer, 1});
    std::ranges::copy(frame, buffer.data);
  }

  constexpr size_t kFramesPerStretch = 64;
  double time = 0;
  size_t frames = 0;
  while (time < kTimedNanoseconds) {
    for (size_t i = 0; sends && i < kFramesPerStretch; ++i) client.send(0, frame);
    port.arrived = sends ? 0 : kFramesPerStretch;
    time += nanoseconds_of([&] {
      while (forwarder->poll(now)) continue;
    });
    frames = sends ? forwarder->counters().sent : frames + client.receive(0).size();
  }
  return static_cast<double>(8 * kPayload * frames) / time;
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const std::string side = argc == 2 ? argv[1] : "";
  if (side != "send" && side != "receive") return 2;
  fmt::print("{{\"BW_average\": {:.2f}}}\n", gbps_of_forwarder(side == "send"));
}
