// A connected test between two mrc_write_bw or mrc_write_lat processes. The constructor agrees on
// the options with the peer, registers the buffers, connects the QPs, and checks that small and
// full-size packets get through. A loop that uses the session must call attend() or idle() often,
// or the peer takes this end for dead.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "base/non_movable.hpp"
#include "perf/common/buffer.hpp"
#include "perf/common/clock.hpp"
#include "perf/common/control_channel.hpp"
#include "perf/common/endpoint.hpp"
#include "perf/common/series.hpp"
#include "perf/write/handshake.hpp"
#include "perf/write/progress.hpp"

namespace mrc::perf {

// The results of one round, under their JSON keys. A round is the run of one message size.
using Figures = std::map<std::string, double>;

class Session : NonMovable {
 public:
  Session(const Options& options, Endpoint& endpoint, ControlChannel& control);
  // The QPs go before the buffers, because writes may still be in flight.
  ~Session() { endpoint_.destroy_qps(); }

  const Options& options() const { return options_; }
  Endpoint& endpoint() const { return endpoint_; }
  Progress& progress() { return progress_; }
  const Side& own() const { return own_; }
  const Side& peer() const { return peer_; }
  // Returns the path MTU of the QPs, in bytes.
  uint32_t mtu() const { return std::min(own_.largest_mtu, peer_.largest_mtu); }

  // Returns the number of slots that a QP's messages of this size cycle through. A slot is the room
  // for one message in the source and target buffers. mrc_write_bw --data_validation normally uses
  // several, so that the sender can go on while the receiver checks a message, and --buffer uses as
  // many as fit. Otherwise there is one slot.
  uint32_t slots(uint32_t size) const;
  // Returns where the slot of a QP's nth message starts, in both the source and the target buffer.
  size_t offset(size_t qp, uint64_t message, uint32_t size) const;
  // This end writes from source(), and the peer writes into target(). An end that only sends or
  // only receives has no room in the other buffer.
  uint8_t* source() const { return source_->data(); }
  uint8_t* target() const { return target_->data(); }
  // Fills in an unsignalled write of `size` bytes, at the same `offset` in our source and the
  // peer's target. `piece` becomes the write's only scatter/gather entry.
  void describe_write(ibv_send_wr& write, ibv_sge& piece, size_t offset, uint32_t size) const;
  // Returns the number from which Pattern (perf/common/pattern.hpp) derives the test data that
  // `sender`, which is own() or peer(), writes on a QP in the current round.
  uint64_t stream(const Side& sender, size_t qp) const { return sender.seed + (round_ << 32) + qp; }
  // Adds to the bytes that the report shows as checked by --data_validation.
  void count_verified(uint64_t bytes) { bytes_verified_ += bytes; }

  // A time before either end could send in a round, and the device's totals at that time.
  struct RoundStart {
    Instant time;
    mrc_ext_traffic traffic;
  };
  // Each of these two waits until the peer has made the same call.
  RoundStart begin_round();
  void end_round();
  // Has the next round begin with new QPs, which cancels the writes that this round leaves in
  // flight. Both ends must call this, and only if the peer's Side::revision allows it.
  void cancel_writes() { needs_new_qps_ = true; }
  // An end that has measured sends its figures over TCP, which also tells the other end that its
  // traffic is over. peer_has_figures() sees them only after attend() or idle() has read them,
  // whereas receive_figures() waits for them.
  void send_figures(const Figures& figures);
  bool peer_has_figures() const { return control_.has_message(); }
  Figures receive_figures();
  // Returns the sum of both ends' counters, counted from the end of the set-up. Both ends must call
  // this.
  Counters exchange_totals();
  // Returns the series over time since the first round began, or an empty one if neither end wants
  // it or a sender has no timeline. Both ends must call this.
  std::vector<Interval> exchange_series();

  // Keeps the TCP connection alive and shows progress. Throws an Error if the peer has failed or a
  // stop signal has come. `time` is the current time, and calls within 5 ms of the last check do
  // nothing.
  void attend(Instant time) {
    if (time >= next_attention_) attend_now(time);
  }
  // A loop that is waiting calls this in place of attend(), and need not read the clock. Every
  // 128th call yields the core and calls attend(). With --events, every call goes to attend(), and
  // none yields.
  void idle() {
    if (++idle_calls_ % 128 == 0 || options_.events) rest();
  }
  // Restarts idle()'s count of calls, so that a short wait does not yield the core.
  void end_idling() { idle_calls_ = 0; }
  // Throws an Error if the completion reports a failure.
  void check(const ibv_wc& completion) {
    if (completion.status != IBV_WC_SUCCESS) fail(completion);
  }

 private:
  void register_buffers();
  void connect();
  void await_planes();
  // Sends one write of `size` bytes, if this end is a sender, and throws unless the write
  // completes.
  void prove_path(uint32_t size);
  void barrier();
  void extend_timeline();
  void attend_now(Instant time);
  // Yields the core, unless the loop sleeps on events anyway, and calls attend().
  void rest();
  [[noreturn]] void fail(const ibv_wc& completion);

  const Options& options_;
  Endpoint& endpoint_;
  ControlChannel& control_;
  Progress progress_;
  Side own_{};
  Side peer_{};
  size_t bytes_per_qp_ = 0;
  std::optional<Buffer> source_;
  std::optional<Buffer> target_;
  Counters baseline_;
  Timeline timeline_;
  bool needs_new_qps_ = false;
  uint64_t bytes_verified_ = 0;
  uint64_t round_ = 0;
  uint32_t idle_calls_ = 0;
  Instant next_attention_ = kLongAgo;
  // If a write runs out of retries, the error message gives this text as the likely cause. The text
  // changes as the set-up proves more of the path.
  std::string silence_hint_;
};

}  // namespace mrc::perf
