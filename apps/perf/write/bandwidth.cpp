// The timed loop of mrc_write_bw, which measures one message size.
//
// Plain writes need nothing from the receiver. With --write_with_imm or --data_validation the
// sender must not outrun the receiver, so two kinds of immediate flow. The sender's immediates say
// how many messages have arrived whole. The receiver's immediates are credits, which say how many
// messages it has consumed. A "note" is an empty write that carries such a count, or that only asks
// for a completion.
#include <endian.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "base/ring.hpp"
#include "perf/common/pattern.hpp"
#include "perf/common/rate_meter.hpp"
#include "perf/common/statistics.hpp"
#include "perf/write/credit.hpp"
#include "perf/write/rounds.hpp"

namespace mrc::perf {
namespace {

constexpr size_t kMostCompletionsAtOnce = 1024;
constexpr Duration kReadingInterval = 1ms;
// A timed round posts only what should arrive by this long after its end, at the rate so far.
constexpr Duration kPostingHorizon = 50ms;
// But it may always have this many bytes in flight, and a message on each QP.
constexpr uint32_t kLeastBacklog = 1 << 20;
// Writes that are still in flight this long after the end are cancelled.
constexpr Duration kLongestOverrun = 250ms;

class BandwidthRound {
 public:
  BandwidthRound(Session& session, const RoundPlan& round)
      : session_(session),
        options_(session.options()),
        round_(round),
        send_window_(window(session.peer())),
        receive_window_(window(session.own())),
        depth_(options_.validate ? session.slots(round.size) : options_.tx_depth),
        signal_every_(std::min(options_.cq_moderation, options_.validate ? step(depth_) : depth_)),
        flows_(options_.qps),
        writes_(options_.post_list),
        pieces_(options_.post_list),
        open_flows_(options_.qps) {
    for (size_t qp = 0; qp < flows_.size(); ++qp) open(qp);
  }

  // Returns the figures of each direction, with this end's first.
  std::vector<Figures> run() {
    const auto [earliest, baseline] = session_.begin_round();
    baseline_ = baseline;
    const CpuMeter cpu;
    const Instant start = now();
    // ACKs come late or get lost, so the receiver's count gives the truer average of a timed round.
    const bool receiver_counts = round_.timed() && round_.size > 0 && session_.peer().revision > 0;
    if (receiver_counts && options_.receives())
      arrivals_.emplace(earliest, start + round_.margin, start + round_.duration - round_.margin);

    std::vector<Figures> directions;
    if (options_.sends()) session_.send_figures(directions.emplace_back(send(start)));
    if (options_.receives()) directions.push_back(receive());
    if (receiver_counts && options_.sends()) directions.front() = session_.receive_figures();
    bool cancelled = false;
    for (Figures& figures : directions) {
      figures["CPU_util"] = cpu.percent();
      cancelled |= figures.erase("cancelled") > 0;
    }
    if (cancelled) session_.cancel_writes();
    // Drain our writes in flight and the peer's unread immediates, so that none reaches the next
    // round.
    while (!cancelled && (take_completions(0ns) || notes_in_flight_ > 0)) continue;
    session_.end_round();
    while (!cancelled && take_completions(0ns)) continue;
    return directions;
  }

 private:
  // The state of one QP. All but the last two fields count messages since the round began.
  struct Flow {
    uint64_t posted = 0;
    uint64_t signalled = 0;  // A completion has been requested for this many.
    uint64_t completed = 0;
    uint64_t announced = 0;  // The receiver has been told of this many.
    uint64_t credit = 0;     // The receiver has given credit for this many.
    uint64_t consumed = 0;   // As a receiver, this end has finished with this many.
    uint64_t credited = 0;   // As a receiver, this end has given credit for this many.
    uint32_t notes_in_flight = 0;
    bool open = false;  // The QP is in open_flows_.
  };

  // Counts are reported after each quarter of a window, so that the sender need not stall.
  static uint32_t step(uint32_t window) { return std::max(window / 4, 1U); }

  // Returns how many messages `receiver` can take before it must give credit, or 0 for no limit.
  uint32_t window(const Side& receiver) const {
    const uint32_t slots = session_.slots(round_.size);
    if (!options_.immediates) return options_.validate ? slots : 0;
    return options_.validate ? std::min(slots, receiver.rx_depth) : receiver.rx_depth;
  }

  // Returns the figures of the peer's writes. If this end has counted them, the peer is told.
  Figures receive() {
    while (!session_.peer_has_figures()) {
      take_completions(kLongestSleep);
      if (arrivals_ && now() - arrivals_->last().ended >= kReadingInterval) read_arrivals();
    }
    Figures figures = session_.receive_figures();
    if (!arrivals_) return figures;
    read_arrivals();
    const double rate =
        arrivals_->delivered(figures.at("proven_per_second")) / to_seconds(arrivals_->elapsed());
    figures["n_iterations"] = std::round(rate * figures.at("seconds"));
    figures["per_second"] = rate;
    figures["peak_per_second"] = std::max(figures.at("peak_per_second"), rate);
    session_.send_figures(figures);
    return figures;
  }

  Figures send(Instant start) {
    const Instant end = round_.timed() ? start + round_.duration : kNever;
    RateMeter meter(start, start + round_.margin, round_.timed() ? end - round_.margin : kNever);
    const double interval = options_.seconds_per_message(round_.size);
    const uint64_t burst = options_.burst_size;
    const uint64_t wanted = round_.timed() ? UINT64_MAX : round_.iterations * options_.qps;
    const uint64_t least_backlog =
        std::max(kLeastBacklog / std::max(round_.size, 1U), options_.qps);
    uint64_t in_time = round_.timed() ? 0 : wanted;

    for (Instant time = start; posted_ < wanted && (time < end || posted_ == 0); time = now()) {
      if (time - meter.last().ended >= kReadingInterval) {
        meter.add(read());
        if (round_.timed()) {
          const double pace = meter.last().delivered / to_seconds(time - start);
          in_time = static_cast<uint64_t>(pace * to_seconds(round_.duration + kPostingHorizon));
        }
      }
      const uint64_t arrived = std::max(completed_, static_cast<uint64_t>(meter.last().delivered));
      const uint64_t due =
          interval > 0
              ? (static_cast<uint64_t>(to_seconds(time - start) / interval) / burst + 1) * burst
              : wanted;
      const uint64_t most = std::min({due, wanted, std::max(in_time, arrived + least_backlog)});
      const bool posted = most > posted_ && post_round(most - posted_);
      const Duration until_due =
          interval > 0 ? start + from_seconds(static_cast<double>(due) * interval) - time
                       : kLongestSleep;
      take_completions(posted ? 0ns : std::min(until_due, kLongestSleep));
      session_.attend(time);
    }
    const bool drained = drain(meter, end);

    // Under a rate limit, a counted round includes the interval after its last message.
    const double messages = meter.delivered();
    const double seconds =
        std::max(to_seconds(meter.elapsed()), round_.timed() ? 0 : messages * interval);
    Figures figures{{"n_iterations", std::round(messages)},
                    {"seconds", seconds},
                    {"per_second", messages / seconds},
                    {"peak_per_second", std::max(meter.peak_per_second(), messages / seconds)},
                    {"proven_per_second", meter.proven_per_second()}};
    if (!drained) figures["cancelled"] = 1;
    return figures;
  }

  // Waits for the writes in flight, and returns false if it gave them up so that the round ends on
  // time. It does so only while data moves, because a path that has died must fail the run.
  bool drain(RateMeter& meter, Instant end) {
    for (size_t qp = 0; qp < flows_.size(); ++qp) finish(qp);
    meter.add(read());
    const double delivered_by_end = meter.last().delivered;
    while (completed_ < posted_ || notes_in_flight_ > 0) {
      take_completions(kLongestSleep);
      const Instant time = now();
      session_.attend(time);
      if (time - meter.last().ended < kReadingInterval) continue;
      meter.add(read());
      if (time - kLongestOverrun > end && meter.last().delivered > delivered_by_end &&
          session_.peer().revision > 0)
        return false;
    }
    meter.add(read());
    return true;
  }

  // Returns this round's totals in messages. A message that has partly arrived counts in part.
  // With -b, the arrivals are read at the same time.
  Reading read() {
    if (arrivals_) read_arrivals();
    const Instant began = now();
    if (round_.size == 0)
      return {began, began, static_cast<double>(posted_), static_cast<double>(completed_)};
    const mrc_ext_traffic traffic = session_.endpoint().traffic();
    return {began, now(),
            static_cast<double>(traffic.bytes_sent - baseline_.bytes_sent) / round_.size,
            static_cast<double>(traffic.bytes_acknowledged - baseline_.bytes_acknowledged) /
                round_.size};
  }

  void read_arrivals() {
    const Instant began = now();
    const uint64_t bytes = session_.endpoint().traffic().bytes_received - baseline_.bytes_received;
    arrivals_->add({began, now(), HUGE_VAL, static_cast<double>(bytes) / round_.size});
  }

  // Posts to the QPs in turn, and no more than `most` messages in all. Returns whether it posted
  // any.
  bool post_round(uint64_t most) {
    const uint64_t before = posted_;
    // Post enough to fill the device's bursts and no more, because nothing is acknowledged between
    // polls.
    const uint64_t limit = before + std::min<uint64_t>(most, std::max(options_.post_list, 64U));
    while (!open_flows_.empty() && posted_ < limit) {
      const size_t qp = open_flows_.pop();
      Flow& flow = flows_[qp];
      flow.open = false;
      uint64_t count = std::min({uint64_t{options_.post_list},
                                 depth_ - (flow.posted - flow.completed), before + most - posted_});
      if (send_window_ != 0) count = std::min(count, send_window_ - (flow.posted - flow.credit));
      if (!round_.timed()) count = std::min(count, round_.iterations - flow.posted);
      if (count == 0) continue;
      post_list(qp, count);
      open(qp);
    }
    return posted_ > before;
  }

  void open(size_t qp) {
    if (!std::exchange(flows_[qp].open, true)) open_flows_.push(qp);
  }

  void post_list(size_t qp, uint64_t count) {
    Flow& flow = flows_[qp];
    for (size_t i = 0; i < count; ++i) {
      const size_t offset = session_.offset(qp, flow.posted, round_.size);
      if (options_.validate) {
        Pattern(session_.stream(session_.own(), qp), flow.posted)
            .fill({session_.source() + offset, round_.size});
      }
      ibv_send_wr& write = writes_[i];
      session_.describe_write(write, pieces_[i], offset, round_.size);
      if (i > 0) writes_[i - 1].next = &write;
      ++flow.posted;
      if (options_.immediates) {
        write.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
        write.imm_data = htobe32(static_cast<uint32_t>(flow.posted) & ~kCredit);
        flow.announced = flow.posted;
      }
      write.wr_id = qp;
      if (flow.posted - flow.signalled == signal_every_ ||
          (!round_.timed() && flow.posted == round_.iterations)) {
        write.send_flags |= IBV_SEND_SIGNALED;
        write.wr_id |= (flow.posted - std::exchange(flow.signalled, flow.posted)) << 32;
      }
    }
    session_.endpoint().post(qp, writes_[0]);
    posted_ += count;
    if (send_window_ != 0 && flow.posted - flow.announced >= step(send_window_)) announce(qp);
  }

  // Tells the receiver, in a note, how many messages have been posted on the QP.
  void announce(size_t qp) {
    Flow& flow = flows_[qp];
    flow.announced = flow.posted;
    post_note(qp, static_cast<uint32_t>(flow.posted) & ~kCredit);
  }

  // Ensures that every message on the QP has been announced and will be covered by a completion.
  void finish(size_t qp) {
    const Flow& flow = flows_[qp];
    if (send_window_ != 0 && flow.announced < flow.posted) {
      announce(qp);
    } else if (flow.signalled < flow.posted) {
      post_note(qp, std::nullopt);
    }
  }

  // Posts an empty, signalled write. Its completion also covers the unsignalled messages before it.
  void post_note(size_t qp, std::optional<uint32_t> immediate) {
    Flow& flow = flows_[qp];
    ibv_send_wr note{};
    note.opcode = immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
    note.imm_data = htobe32(immediate.value_or(0));
    note.send_flags = IBV_SEND_SIGNALED;
    note.wr_id = kNoteId | (flow.posted - std::exchange(flow.signalled, flow.posted)) << 32 | qp;
    session_.endpoint().post(qp, note);
    ++flow.notes_in_flight;
    ++notes_in_flight_;
  }

  // Polls for more completions than one post_round() can cause, so that no completion waits in the
  // CQ and is timed late. Returns whether there were any.
  bool take_completions(Duration may_sleep) {
    size_t taken = take_batch(may_sleep);
    for (size_t last = taken; last == options_.poll_batch && taken < kMostCompletionsAtOnce;
         taken += last) {
      last = take_batch(0ns);
    }
    return taken > 0;
  }

  size_t take_batch(Duration may_sleep) {
    const auto completions = session_.endpoint().poll(may_sleep);
    for (const ibv_wc& completion : completions) {
      session_.check(completion);
      const size_t qp = completion.wr_id & UINT32_MAX;
      if (completion.opcode == IBV_WC_RDMA_WRITE) {
        completed_ += on_sent(flows_[qp], completion.wr_id);
      } else {
        on_immediate(qp, be32toh(completion.imm_data));
      }
      give_credit(qp);
      open(qp);
    }
    if (completions.empty() || send_window_ != 0) session_.idle();
    return completions.size();
  }

  uint64_t on_sent(Flow& flow, uint64_t id) {
    if ((id & kNoteId) != 0) {
      --flow.notes_in_flight;
      --notes_in_flight_;
    }
    const uint64_t messages = (id & ~kNoteId) >> 32;
    flow.completed += messages;
    return messages;
  }

  void on_immediate(size_t qp, uint32_t value) {
    Flow& flow = flows_[qp];
    session_.endpoint().post_receive(qp);
    if ((value & kCredit) != 0) {
      flow.credit = widened(value, flow.credit);
      return;
    }
    const uint64_t whole = widened(value, flow.consumed);
    if (options_.immediates && whole != flow.consumed + 1) {
      throw Error(EBADMSG,
                  "immediate {} came where {} was due, so a write was lost, repeated or reordered",
                  whole, flow.consumed + 1);
    }
    for (; options_.validate && flow.consumed < whole; ++flow.consumed) {
      Pattern(session_.stream(session_.peer(), qp), flow.consumed)
          .verify(
              {session_.target() + session_.offset(qp, flow.consumed, round_.size), round_.size});
      session_.count_verified(round_.size);
    }
    flow.consumed = whole;
  }

  void give_credit(size_t qp) {
    Flow& flow = flows_[qp];
    if (flow.consumed - flow.credited < step(receive_window_) ||
        flow.notes_in_flight >= Endpoint::kSpareSlots / 2) {
      return;
    }
    flow.credited = flow.consumed;
    post_note(qp, static_cast<uint32_t>(flow.consumed) | kCredit);
  }

  // A wr_id holds this bit if the write is a note, then the number of messages that its completion
  // covers, and the QP's index in the low 32 bits.
  static constexpr uint64_t kNoteId = uint64_t{1} << 63;

  Session& session_;
  const Options& options_;
  RoundPlan round_;
  uint32_t send_window_;
  uint32_t receive_window_;
  uint32_t depth_;
  uint32_t signal_every_;
  std::vector<Flow> flows_;
  std::vector<ibv_send_wr> writes_;
  std::vector<ibv_sge> pieces_;
  mrc_ext_traffic baseline_{};
  std::optional<RateMeter> arrivals_;
  Ring<size_t> open_flows_;  // These QPs may have room to post.
  uint64_t posted_ = 0;
  uint64_t completed_ = 0;
  uint64_t notes_in_flight_ = 0;
};

}  // namespace

RoundResult run_bandwidth(Session& session, const RoundPlan& round) {
  const Options& options = session.options();
  const double per_message = round.size * (options.gigabits ? 8e-9 : 0x1p-20);
  RoundResult result;
  for (const Figures& raw : options.raw ? std::vector{measure_bare_link(session, round)}
                                        : BandwidthRound(session, round).run()) {
    result.directions.push_back(
        {{"n_iterations", raw.at("n_iterations")},
         {"BW_peak", options.no_peak ? 0 : raw.at("peak_per_second") * per_message},
         {"BW_average", raw.at("per_second") * per_message},
         {"MsgRate", raw.at("per_second") / 1e6},
         {"seconds", raw.at("seconds")},
         {"CPU_util", raw.at("CPU_util")}});
  }
  result.figures = result.directions.front();
  if (options.bidirectional) {
    for (const char* key : {"BW_peak", "BW_average", "MsgRate"})
      result.figures[key] += result.directions.back().at(key);
    if (round.timed())
      result.figures["n_iterations"] += result.directions.back().at("n_iterations");
  }
  if (!options.bidirectional || !options.each_direction) result.directions.clear();
  return result;
}

}  // namespace mrc::perf
