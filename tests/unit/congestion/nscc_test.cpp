// Tests of NSCC, MRC's sender-side congestion control, on a window with no QP around it.
#include "congestion/nscc.hpp"

#include "support/catch.hpp"

using namespace mrc;

namespace {

constexpr uint32_t kNominalPacket = 4200;

struct LoneWindow {
  void answer(const congestion::Nscc::Feedback& feedback) {
    window.on_delivered(kNominalPacket);
    window.on_feedback(feedback, now += 400ns);
  }

  congestion::CcSettings settings{.base_rtt = 10us, .host_delay = 0ns, .least_cap_per_plane = 1};
  congestion::Nscc window{settings, 1, kNominalPacket};
  uint32_t cap = window.window();
  Instant now{1s};
};

}  // namespace

TEST_CASE_METHOD(LoneWindow, "the window shrinks only for marks with delay, and grows back") {
  CHECK(cap == 187500);
  for (int i = 0; i < 200; ++i) answer({.round_trip = 15us, .marked = true});
  for (int i = 0; i < 200; ++i) answer({.round_trip = 40us});
  CHECK(window.window() == cap);
  for (int i = 0; i < 200; ++i) answer({.round_trip = 40us, .marked = true});
  CHECK(window.window() < cap / 4);
  for (int i = 0; i < 400; ++i) answer({.round_trip = 10us});
  CHECK(window.window() == cap);
}

TEST_CASE_METHOD(LoneWindow, "a penalty shrinks the window, and the responder can restore it") {
  window.on_sent(cap);
  for (int i = 0; i < 10; ++i) answer({.round_trip = 10us, .penalty = 64});
  CHECK(window.window() < cap - 4 * kNominalPacket);
  answer({.round_trip = 10us, .restore = true});
  CHECK(window.window() == cap);
}

TEST_CASE("the cap allows for host delay, and for four bursts on each plane") {
  const congestion::CcSettings settings{.base_rtt = 10us};
  CHECK(congestion::Nscc(settings, 1, kNominalPacket).window() == 1'125'000);
  CHECK(congestion::Nscc(settings, 8, kNominalPacket).window() == 8 * 64 * kNominalPacket);
}
