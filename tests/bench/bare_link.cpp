// The link beneath the protocol: the default device's planes, frames, buffers and copies, with the
// iCRC checked before the copy, and nothing else. No acknowledgement, window or state.
//
//   bare_link receive SIZE SECONDS    prints the payload's Gb/s
//   bare_link send SIZE SECONDS
#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <thread>
#include <vector>

#include "base/error.hpp"
#include "engine/driver.hpp"
#include "engine/engine.hpp"
#include "engine/local_link.hpp"
#include "transport/placement.hpp"
#include "wire/frame_writer.hpp"

using namespace mrc;

namespace {

constexpr size_t kHeaders = sizeof(wire::Meth) + sizeof(wire::Tseth) + sizeof(wire::Reth);
constexpr size_t kNetworkOffset = sizeof(wire::EthernetHeader) + sizeof(wire::Ipv6Header);
constexpr size_t kPayloadOffset = kNetworkOffset + sizeof(wire::Ipv6Header) +
                                  sizeof(wire::UdpHeader) + sizeof(wire::Bth) + kHeaders;

Instant now() { return std::chrono::steady_clock::now(); }

class BareLink {
 public:
  BareLink(size_t size, Duration duration)
      : link_(config::local_link_name()),
        config_(config::local_device_config(link_.path(), link_.node())),
        nic_(engine::open_nic({config_, 0, [this] { return link_.peer_present(); }})),
        payload_(std::min<size_t>(size, wire::kMaxPathMtu)),
        storage_(size + 4096, 1),
        buffer_(storage_.data() + (-reinterpret_cast<uintptr_t>(storage_.data()) & 4095), size),
        duration_(duration) {
    if (size == 0 || size % payload_ != 0 || payload_ % 4 != 0)
      throw Error(EINVAL, "SIZE must fill whole packets");
    connect();
  }

  void send() {
    const wire::FrameTemplate headers(
        {.source = config_.transport.address, .encapsulation = wire::Encapsulation::kSrv6});
    std::array<wire::Frame, engine::Engine::kSendBurst / config::kLocalPlanes> frames{};
    for (const Instant end = now() + duration_; now() < end;) {
      for (path::Plane plane = 0; plane < config::kLocalPlanes; ++plane) {
        if (!nic_->pool().allocate(frames)) throw Error(ENOBUFS, "the pool is empty");
        for (wire::Frame& frame : frames) frame.size = fill(frame.data, headers);
        std::span<wire::Frame> left = frames;
        do {
          left = left.subspan(nic_->port(plane).transmit(left, {}));
        } while (!left.empty() && now() < end);
        nic_->pool().release(left);
      }
    }
  }

  // Like the tools, leaves out a quarter of the time at each end.
  void receive() {
    const Instant start = now();
    drain_until(start + duration_ / 4);
    const Instant from = now();
    const auto bytes = static_cast<double>(drain_until(start + duration_ * 3 / 4));
    fmt::print("{:.2f}\n", bytes * 8e-9 / to_seconds(now() - from));
    drain_until(start + duration_);
  }

 private:
  void connect() {
    for (const Instant end = now() + 10s; now() < end; std::this_thread::sleep_for(1ms)) {
      const auto up = [&](path::Plane plane) { return nic_->info(plane).link_up; };
      nic_->maintain(now());
      if (up(0) && up(1) && up(2) && up(3)) {
        // A memif server cannot send before its client has polled.
        for (const Instant settled = now() + 5ms; now() < settled;) {
          for (path::Plane plane = 0; plane < config::kLocalPlanes; ++plane)
            nic_->port(plane).receive({}, {});
        }
        return fmt::print(stderr, "connected\n");
      }
    }
    throw Error(ETIMEDOUT, "the other end did not come");
  }

  uint32_t fill(uint8_t* frame, const wire::FrameTemplate& headers) {
    wire::FrameWriter writer(frame, {}, headers, {}, {}, kHeaders + payload_);
    writer.append<wire::Meth>();
    writer.append<wire::Tseth>();
    writer.append<wire::Reth>().address.set(offset_);
    writer.append_payload(&buffer_[offset_], payload_);
    offset_ = offset_ + payload_ == buffer_.size() ? 0 : offset_ + payload_;
    return writer.finish();
  }

  uint64_t drain_until(Instant end) {
    uint64_t bytes = 0;
    std::array<wire::Frame, engine::Engine::kReceiveBurst> frames{};
    for (Instant time = now(); time < end; time = now()) {
      if (time >= next_maintenance_) next_maintenance_ = time + nic_->maintain(time);
      for (path::Plane plane = 0; plane < config::kLocalPlanes; ++plane) {
        const auto burst = std::span(frames).first(nic_->port(plane).receive(frames, {}));
        for (const wire::Frame& frame : burst) take(frame.data);
        nic_->pool().release(burst);
        bytes += burst.size() * payload_;
      }
    }
    return bytes;
  }

  void take(const uint8_t* frame) {
    const uint8_t* payload = frame + kPayloadOffset;
    const uint32_t sum =
        wire::icrc(frame + kNetworkOffset, kPayloadOffset + payload_ - kNetworkOffset);
    if (std::memcmp(&sum, payload + payload_, sizeof sum) != 0) throw Error(EBADMSG, "a bad iCRC");
    const auto& reth = *reinterpret_cast<const wire::Reth*>(payload - sizeof(wire::Reth));
    transport::place(&buffer_[reth.address.get()], payload, payload_);
  }

  engine::LocalLink link_;
  config::DeviceConfig config_;
  std::unique_ptr<engine::Nic> nic_;
  size_t payload_;
  std::vector<uint8_t> storage_;
  std::span<uint8_t> buffer_;
  Duration duration_;
  size_t offset_ = 0;
  Instant next_maintenance_ = kLongAgo;
};

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 4) throw Error(EINVAL, "usage: bare_link send|receive SIZE SECONDS");
    BareLink link(std::stoull(argv[2]), from_seconds(std::stod(argv[3])));
    std::string_view(argv[1]) == "send" ? link.send() : link.receive();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bare_link: %s\n", error.what());
    return 1;
  }
}
