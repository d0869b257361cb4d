// Runs an engine (a packet-processing loop) in real time; the engine itself has no clock or thread.
// An application thread that posts or polls runs the engine itself. A background thread stands by
// meanwhile, and takes over when the application stops calling. EngineLock lets only one thread run
// the engine at a time.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "engine/doorbell.hpp"
#include "engine/engine.hpp"
#include "runtime/runner/engine_lock.hpp"
#include "runtime/runner/linger.hpp"
#include "runtime/runner/load_gauge.hpp"
#include "runtime/runner/post_streaks.hpp"
#include "runtime/runner/quick_clock.hpp"
#include "runtime/runner/quick_return.hpp"

namespace mrc::runtime {

class Runner : NonMovable {
 public:
  struct Setup {
    // The background thread sleeps on this futex when the engine is idle. It must not be null.
    engine::Doorbell* doorbell = nullptr;
    // Whoever sends a frame to the ports rings `doorbell`, as on the default device. Otherwise the
    // background thread must wake often to look for frames.
    bool senders_ring = false;
    // Where senders do not ring, this may be set. It makes the next frame ring, at some cost.
    std::function<void()> arm_doorbell;
    // If this is set, the background thread keeps polling an idle engine and does not sleep.
    bool always_spin = false;
    // A receive ring overflows if it is not polled for this long.
    Duration ring_fill_time = Duration::max();
    // If this is set, the background thread is pinned to this core.
    std::optional<unsigned> core;
    // If set, the background thread calls this for the ports' periodic work, with no lock held.
    // The function returns how soon to call again.
    std::function<Duration(Instant)> maintain;
  };

  // The constructor starts the background thread. The destructor takes `lock` and joins the thread.
  Runner(engine::Engine& engine, EngineLock& lock, Setup setup);
  ~Runner();

  // Returns the longest time that the background thread sleeps between checks that the application
  // still polls.
  static Duration longest_standby(const Setup& setup);
  static Instant now() { return std::chrono::steady_clock::now(); }

  // Runs the engine once, for the poll of a CQ that other engines feed too. Does nothing if another
  // thread is running the engine, or if the engine is busy enough for its background thread (see
  // load_gauge.hpp). The caller holds no lock.
  void assist();

  // The application's threads call the functions below, with the engine's lock held.

  // Acts like now(), at less cost.
  Instant quick_now() { return clock_.now(); }
  // Runs the engine once, for a CQ poll. If a message arrives, its acknowledgements may be left for
  // the next call (see quick_return.hpp).
  void poll();
  // Sends what has just been posted. `time` is a recent value of now(). The engine also receives,
  // if it has not done so for 50 us.
  void send_now(Instant time);
  // Sends the acknowledgements that QuickReturn has delayed. Call this before a QP changes state or
  // the process ends.
  void send_delayed_acks();
  // Returns whether a new request may wait for the next poll (see post_streaks.hpp).
  bool post_may_wait(size_t packets_outstanding) const {
    return streaks_.may_wait(packets_outstanding);
  }
  // Tells the heuristics of a posted send. Call this after every such post.
  void on_post() {
    linger_.on_post(messages_received());
    streaks_.on_post();
  }
  // Call this when the last outstanding send of a plain verbs QP has completed into `queue`. If
  // Linger advises it, the engine keeps running until the peer's reply arrives, `queue` gets
  // another completion, or time runs out. The lock may be released meanwhile.
  void linger(const transport::CompletionQueue& queue);
  // Takes the place of linger() for a CQ of several engines. Returns whether the program is likely
  // to watch memory next, in which case the background threads should take over.
  bool expects_no_poll();
  // Calls `work` with the current time in place of a poll of the engine, so that the background
  // thread stands by. The bare-link benchmark uses this. The lock may be released briefly
  // afterwards.
  template <typename Work>
  void run_instead(Work work) {
    const Instant time = now();
    last_application_poll_.store(time, std::memory_order_relaxed);
    work(time);
    yield_lock();
  }
  // Tells the background thread that the engine has new work. This wakes the thread from an idle
  // sleep, but not from standing by for a polling application.
  void notify_work() { doorbell_.ring_under_lock(); }
  // Makes the background thread take over at once, even from standing by. Call this when the
  // application is about to stop polling.
  void wake_background();
  // Stops the background thread without waiting for it. The exit handler calls this in place of the
  // destructor, which must not run afterwards. The application's threads can still run the engine.
  void stop();

 private:
  void run();
  // Does the ports' periodic work if it is due. The caller holds no lock.
  void maintain(Instant time);
  bool application_is_polling(Instant time) const;
  // Both functions release the lock and wait. stand_by() waits while the application polls, and
  // sleep() waits while the engine has no work.
  void stand_by(std::unique_lock<EngineLock>& held);
  void sleep(std::unique_lock<EngineLock>& held, Instant time);
  // Runs the engine once without delaying acknowledgements, and returns whether any frame moved.
  bool poll_at(Instant time);
  // Acts like poll_at(), and updates `is_busy_`.
  bool poll_and_gauge(Instant time);
  // Releases and retakes the lock, if a thread is waiting for it or warnings are to be written.
  void yield_lock();
  uint64_t messages_received() const { return engine_.counters().messages_received; }

  engine::Engine& engine_;
  EngineLock& lock_;
  Setup setup_;
  // stand_by() waits on this doorbell, which new work and the peer's frames do not ring.
  engine::Doorbell standby_doorbell_;
  engine::Doorbell& doorbell_;
  std::atomic<Instant> last_application_poll_ = kLongAgo;
  // This is the last poll of a CQ that only this engine feeds, which makes assist() needless.
  std::atomic<Instant> last_own_poll_ = kLongAgo;
  LoadGauge load_;
  // The background thread runs the engine, even while the application assists or posts.
  std::atomic<bool> is_busy_ = false;
  QuickClock<> clock_;
  Linger linger_;
  PostStreaks streaks_;
  QuickReturn quick_return_;
  Duration longest_standby_;
  // This is the current interval between checks that the application still polls.
  Duration standby_;
  Instant last_poll_ = kLongAgo;
  // The background thread last moved a frame at this time.
  Instant last_activity_ = kLongAgo;
  Instant next_maintenance_ = kLongAgo;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace mrc::runtime
