#include "ports/ring/ring_nic.hpp"

#include <bit>
#include <deque>
#include <mutex>
#include <vector>

#include "base/error.hpp"
#include "base/log.hpp"
#include "ports/ring/link_end.hpp"

namespace mrc::ring {
namespace {

// An engine's outbox holds fewer frames than this.
constexpr size_t kFramesPerEngine = 2048;
constexpr Duration kDepartureCheckInterval = 250ms;
constexpr Duration kWarningInterval = 60s;

// All engines share the one end, so with several engines each burst takes a lock. The frames are
// built and checked outside the lock.
class SharedEnd final : public wire::FramePool {
 public:
  SharedEnd(const LocalLink& link, unsigned engines, size_t extra_frames, uint32_t nonce)
      : end(link.table(), link.end(), engines * (kFramesPerEngine + extra_frames), nonce),
        needs_lock_(engines > 1) {}

  template <typename Use>
  auto use(Use function) {
    return needs_lock_ ? use_locked(function) : function();
  }

  bool allocate(std::span<wire::Frame> frames) override {
    return use([&] { return end.allocate(frames); });
  }
  void release(std::span<const wire::Frame> frames) override {
    use([&] { end.release(frames); });
  }
  bool receives_in_place() const override { return true; }

  LinkEnd end;

 private:
  template <typename Use>
  [[gnu::noinline]] auto use_locked(Use function) -> decltype(function()) {
    const std::lock_guard held(mutex_);
    return function();
  }

  bool needs_lock_;
  std::mutex mutex_;
};

class RingPort final : public engine::Port {
 public:
  RingPort(SharedEnd& shared, path::Plane plane, bool receives)
      : Port(up_), shared_(shared), plane_(plane), receives_(receives) {}

  size_t receive(std::span<wire::Frame> frames, Instant now) override {
    if (!receives_ || !shared_.end.may_receive(plane_)) return 0;
    return receive_waiting(frames, now);
  }
  size_t transmit(std::span<wire::Frame> frames, Instant now) override {
    return shared_.use([&] { return shared_.end.transmit(plane_, frames, now); });
  }
  void flush() override {
    shared_.use([&] { shared_.end.flush(); });
  }

 private:
  static inline const std::atomic<bool> up_ = true;

  [[gnu::noinline]] size_t receive_waiting(std::span<wire::Frame> frames, Instant now) {
    return shared_.use([&] { return shared_.end.receive(plane_, frames, now); });
  }

  SharedEnd& shared_;
  path::Plane plane_;
  // Only the first engine receives.
  bool receives_;
};

class RingNic final : public engine::Nic {
 public:
  RingNic(const config::DeviceConfig& config, const LocalLink& link, size_t extra_frames,
          uint32_t nonce)
      : link_(link), shared_(link, config.engines(), extra_frames, nonce) {
    for (path::Plane plane = 0; plane < config.planes(); ++plane) {
      const config::PortConfig& port = config.ports[plane];
      infos_.push_back({port.device, "mrc_ring", config::local_mac(link.end(), plane), port.mtu});
    }
    for (unsigned engine = 0; engine < config.engines(); ++engine) {
      for (path::Plane plane = 0; plane < config.planes(); ++plane)
        ports_.emplace_back(shared_, plane, engine == 0);
    }
  }

  wire::FramePool& pool(unsigned /*engine*/) override { return shared_; }
  engine::Port& port(unsigned engine, path::Plane plane) override {
    return ports_.at(engine * infos_.size() + plane);
  }
  const engine::PortInfo& info(path::Plane plane) const override { return infos_.at(plane); }
  uint32_t speed_mbps(path::Plane /*plane*/) const override { return 0; }
  bool needs_spinning() const override { return false; }
  engine::PortLosses losses(path::Plane plane) override {
    return {.errors = shared_.end.errors(plane)};
  }
  engine::Doorbell* doorbell() override { return &link_.table()[link_.end()].doorbell; }

  bool needs_maintenance() const override { return true; }
  // The token is read first, because a new process may take the end at any time.
  Duration maintain(Instant now, const std::function<void()>& /*stop_engines*/) override {
    for (EndSet ends = shared_.end.peers(); ends != 0; ends &= ends - 1) {
      const auto end = static_cast<unsigned>(std::countr_zero(ends));
      const Token token = link_.table()[end].token;
      if (token == Token::kNone || !link_.is_taken(end)) shared_.end.on_departure(end, token);
    }
    if (const int error = shared_.end.take_mapping_error(); error != 0 && now >= next_warning_) {
      next_warning_ = now + kWarningInterval;
      log::warn(fmt::format("cannot map the memory of a peer on the link: {}; check `ulimit -v`",
                            errno_text(error)));
    }
    return kDepartureCheckInterval;
  }

  void stop_monitoring() override {}
  void close() override {}

 private:
  const LocalLink& link_;
  SharedEnd shared_;
  std::vector<engine::PortInfo> infos_;
  std::deque<RingPort> ports_;
  Instant next_warning_ = kLongAgo;
};

}  // namespace

std::unique_ptr<engine::Nic> open_nic(const config::DeviceConfig& config, const LocalLink& link,
                                      size_t extra_frames, uint32_t nonce) {
  return std::make_unique<RingNic>(config, link, extra_frames, nonce);
}

}  // namespace mrc::ring
