// Answers neighbours, pings and endpoint operations for the host, whether or not it has clients. It
// is an ordinary engine with no QP, which is shown only the frames that are meant for it.
#pragma once

#include <deque>
#include <vector>

#include "base/ring.hpp"
#include "engine/engine.hpp"

namespace mrc::serve {

class HostAgent : NonMovable {
 public:
  // `ports` has an entry for each plane, which is null if another thread serves that plane.
  HostAgent(const transport::Settings& settings, wire::FramePool& pool,
            const std::vector<engine::Port*>& ports, uint64_t seed);

  // Takes the frame, and returns true, unless too many are waiting.
  bool offer(path::Plane plane, const wire::Frame& frame, Instant now);
  void poll(Instant now) {
    if (now < due_) return;
    engine_.poll(now);
    due_ = std::min(engine_.deadline(), now + kLinkCheckInterval);
  }

  const transport::EngineShared& shared() const { return shared_; }
  void set_policy(transport::Policy policy) { engine_.set_policy(std::move(policy)); }

 private:
  static constexpr Duration kLinkCheckInterval = 1ms;

  class Tap final : public engine::Port {
   public:
    explicit Tap(engine::Port* port);
    size_t receive(std::span<wire::Frame> frames, Instant now) override;
    size_t transmit(std::span<wire::Frame> frames, Instant now) override {
      return port_->transmit(frames, now);
    }
    void flush() override { port_->flush(); }

    // One poll takes them all.
    Ring<wire::Frame> waiting{engine::Engine::kReceiveBurst};

   private:
    engine::Port* port_;
  };

  std::vector<engine::Port*> make_taps(const std::vector<engine::Port*>& ports);

  std::deque<Tap> taps_;
  transport::MemoryTable memory_{0};
  transport::Directory directory_;
  engine::Exchange exchange_{1};
  transport::EngineShared shared_;
  engine::Engine engine_;
  Instant due_ = kLongAgo;
};

}  // namespace mrc::serve
