// The timed loop of mrc_write_lat, which measures one message size. The client writes, the server
// writes back, and the latency is half of that round trip.
//
// Packets land in any order, so the last byte of a message says nothing of the rest. Without
// immediates, the last byte of every packet carries a mark, and the receiver waits for them all.
#include <endian.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "perf/common/pattern.hpp"
#include "perf/common/statistics.hpp"
#include "perf/write/rounds.hpp"

namespace mrc::perf {
namespace {

class LatencyRound {
 public:
  LatencyRound(Session& session, const RoundPlan& round)
      : session_(session), options_(session.options()), round_(round) {}

  RoundResult run() {
    std::memset(session_.target(), 0, round_.size);
    session_.begin_round();
    const CpuMeter cpu;
    RoundResult result = options_.raw           ? bounce_bare()
                         : options_.is_client() ? run_client()
                                                : run_server();
    result.figures["CPU_util"] = cpu.percent();
    session_.end_round();
    return result;
  }

 private:
  RoundResult run_client() {
    Distribution latencies;
    const Instant start = now();
    const Instant end = round_.timed() ? start + round_.duration : kNever;
    const Instant from = start + round_.margin;
    const Instant until = round_.timed() ? end - round_.margin : kNever;
    // A round trip that is partly in the measured time counts in part, so an outage lowers the
    // rate.
    double round_trips = 0;
    Instant answered = start;
    for (bool more = true; more; ++message_) {
      prepare();
      if (message_ > 0) pause_until(std::min(next_due(start, answered), end));
      const Instant sent = now();
      post();
      while (!arrived()) wait();
      answered = now();
      verify();
      more = round_.timed() ? answered < end : message_ + 1 < round_.iterations;
      const Duration measured = std::min(answered, until) - std::max(sent, from);
      if (measured > 0ns) round_trips += to_seconds(measured) / to_seconds(answered - sent);
      if (measured > 0ns || (!more && latencies.count() == 0))
        latencies.add(to_seconds(answered - sent) * 1e6 / 2);
      session_.attend(answered);
    }
    await_completion();
    RoundResult result =
        summarize(latencies, round_trips / to_seconds(std::min(answered, until) - from));
    session_.send_figures(result.figures);
    return result;
  }

  // Returns when --rate_limit and --latency_gap let the next message go.
  Instant next_due(Instant start, Instant answered) const {
    const uint64_t earlier_bursts = message_ - message_ % options_.burst_size;
    return std::max(start + from_seconds(static_cast<double>(earlier_bursts) *
                                         options_.seconds_per_message(round_.size)),
                    answered + std::chrono::microseconds(options_.latency_gap_us));
  }

  // The wait keeps polling, because a sleep would add its wake-up to the next round trip.
  void pause_until(Instant time) {
    if (options_.rate_limit == 0 && options_.latency_gap_us == 0) return;
    while (now() < time) wait(0ns);
  }

  RoundResult run_server() {
    for (;; ++message_) {
      prepare();
      while (!arrived()) {
        if (session_.peer_has_figures()) {
          await_completion();
          return {session_.receive_figures(), {}};
        }
        wait();
      }
      verify();
      post();
      session_.attend(now());
    }
  }

  RoundResult bounce_bare() {
    if (round_.size > session_.mtu()) {
      throw PeerError(EINVAL, "--raw times single packets; make --size at most {}", session_.mtu());
    }
    const std::span message(session_.target(), round_.size);
    if (!options_.is_client()) {
      for (; !session_.peer_has_figures(); session_.attend(now()))
        session_.endpoint().bounce_bare_link(message, kBareSlice, {});
      return {session_.receive_figures(), {}};
    }
    Distribution latencies;
    std::vector<uint32_t> round_trips(4096);
    const Instant start = now();
    for (Duration age{}; age < round_.duration; age = now() - start) {
      const size_t count = session_.endpoint().bounce_bare_link(message, kBareSlice, round_trips);
      session_.attend(now());
      if (latencies.count() > 0 && (age < round_.margin || age > round_.duration - round_.margin))
        continue;
      for (const uint32_t time : std::span(round_trips).first(count)) latencies.add(time / 2e3);
    }
    if (latencies.count() == 0)
      throw Error(EIO,
                  "no frame came back over the bare link; check the path with mrc doctor --peer");
    RoundResult result = summarize(latencies, static_cast<double>(latencies.count()) /
                                                  to_seconds(round_.duration - 2 * round_.margin));
    session_.send_figures(result.figures);
    return result;
  }

  RoundResult summarize(const Distribution& latencies, double per_second) const {
    const std::vector<float> sorted = latencies.sorted();
    const auto count = static_cast<double>(latencies.count());
    return {{{"n_iterations", count},
             {"t_min", latencies.least()},
             {"t_max", latencies.most()},
             {"t_typical", Distribution::percentile(sorted, 0.5)},
             {"t_avg", latencies.mean()},
             {"t_stdev", latencies.deviation()},
             {"percentile_99", Distribution::percentile(sorted, 0.99)},
             {"percentile_99.9", Distribution::percentile(sorted, 0.999)},
             {"tps_average", per_second}},
            options_.unsorted    ? latencies.samples()
            : options_.histogram ? sorted
                                 : std::vector<float>()};
  }

  // The mark is never 0, and always differs from the previous message's mark.
  uint8_t mark() const { return static_cast<uint8_t>(message_ % 255 + 1); }

  template <typename Visit>
  void each_mark(Visit visit) const {
    if (options_.immediates) return;
    for (size_t start = 0; start < round_.size; start += session_.mtu()) {
      visit(std::min<size_t>(start + session_.mtu(), round_.size) - 1);
    }
  }

  // An inline reply leaves its buffer free. The server then need not wait for the reply's ACK,
  // which may follow the next message and would count in its round trip.
  void prepare() {
    const bool is_inline_reply = !options_.is_client() && round_.size <= options_.inline_size;
    while (in_flight_ > (is_inline_reply ? 1 : 0)) wait();
    uint8_t* source = session_.source();
    if (options_.validate)
      Pattern(session_.stream(session_.own(), 0), message_).fill({source, round_.size});
    each_mark([&](size_t at) { source[at] = mark(); });
    seen_bytes_ = 0;
  }

  void post() {
    ibv_send_wr write{};
    ibv_sge piece{};
    session_.describe_write(write, piece, 0, round_.size);
    write.send_flags |= IBV_SEND_SIGNALED;
    if (options_.immediates) {
      write.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
      write.imm_data = htobe32(static_cast<uint32_t>(message_));
    }
    session_.endpoint().post(0, write);
    ++in_flight_;
    session_.end_idling();
  }

  bool arrived() {
    if (options_.immediates) return immediates_ > message_;
    while (seen_bytes_ < round_.size) {
      const size_t end = std::min<size_t>(seen_bytes_ + session_.mtu(), round_.size);
      if (__atomic_load_n(session_.target() + end - 1, __ATOMIC_ACQUIRE) != mark()) return false;
      seen_bytes_ = end;
    }
    return true;
  }

  // The marks were checked as they arrived. This writes the pattern's bytes over the marks in order
  // to check the whole message. It then clears those bytes, so that none is taken for the next
  // mark.
  void verify() {
    if (!options_.validate) return;
    const Pattern pattern(session_.stream(session_.peer(), 0), message_);
    uint8_t* target = session_.target();
    each_mark([&](size_t at) { target[at] = pattern.at(at); });
    pattern.verify({target, round_.size});
    each_mark([&](size_t at) { target[at] = 0; });
    session_.count_verified(round_.size);
  }

  void await_completion() {
    while (in_flight_ > 0) wait();
  }

  void wait(Duration may_sleep = kLongestSleep) {
    const auto completions = session_.endpoint().poll(may_sleep);
    for (const ibv_wc& completion : completions) {
      session_.check(completion);
      if (completion.opcode == IBV_WC_RDMA_WRITE) {
        --in_flight_;
        continue;
      }
      if (be32toh(completion.imm_data) != static_cast<uint32_t>(immediates_)) {
        throw Error(
            EBADMSG,
            "immediate {} came where {} was due, so a write was lost, repeated or reordered",
            be32toh(completion.imm_data), immediates_);
      }
      ++immediates_;
      session_.endpoint().post_receive(0);
    }
    if (completions.empty()) session_.idle();
  }

  Session& session_;
  const Options& options_;
  RoundPlan round_;
  uint64_t message_ = 0;
  uint64_t immediates_ = 0;
  size_t seen_bytes_ = 0;
  int in_flight_ = 0;
};

}  // namespace

RoundResult run_latency(Session& session, const RoundPlan& round) {
  return LatencyRound(session, round).run();
}

}  // namespace mrc::perf
