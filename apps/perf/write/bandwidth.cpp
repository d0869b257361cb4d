// The timed loop of mrc_write_bw, which measures one message size.
//
// Plain writes need nothing from the receiver. With --write_with_imm or --data_validation the
// sender must not outrun the receiver, so two kinds of immediate flow. The sender's immediates say
// how many messages have arrived whole. The receiver's immediates are credits, which say how many
// messages it has consumed. A "note" is an empty write that carries such a count, or that only asks
// for a completion.
#include <endian.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/ring.hpp"
#include "perf/common/pattern.hpp"
#include "perf/common/statistics.hpp"
#include "perf/write/credit.hpp"
#include "perf/write/rounds.hpp"

namespace mrc::perf {
namespace {

constexpr size_t kMostCompletionsAtOnce = 1024;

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

  Figures run() {
    session_.begin_round();
    const CpuMeter cpu;
    Figures figures = options_.sends() ? send() : Figures();
    if (options_.sends()) session_.send_figures(figures);
    if (options_.receives()) {
      while (!session_.peer_has_figures()) take_completions(kLongestSleep);
      for (const auto& [key, value] : session_.receive_figures()) {
        const bool keep_ours = key == "seconds" || (key == "n_iterations" && !round_.timed());
        if (!keep_ours || !options_.sends()) figures[key] += value;
      }
    }
    figures["CPU_util"] = cpu.percent();
    // Drain our writes in flight and the peer's unread immediates, so that none reaches the next
    // round.
    while (take_completions(0ns) || notes_in_flight_ > 0) continue;
    session_.end_round();
    while (take_completions(0ns)) continue;
    return figures;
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

  Figures send() {
    const Instant start = now();
    const Instant end = round_.timed() ? start + round_.duration : kNever;
    meter_.emplace(start, start + round_.margin,
                   round_.margin > 0ns ? end - round_.margin : kNever);
    const double interval = options_.seconds_per_message(round_.size);
    const uint64_t wanted = round_.timed() ? UINT64_MAX : round_.iterations * options_.qps;

    for (Instant time = start; posted_ < wanted && (time < end || posted_ == 0); time = now()) {
      const uint64_t due =
          interval > 0 ? static_cast<uint64_t>(to_seconds(time - start) / interval) + 1 : wanted;
      const bool posted = post_round(std::min(due, wanted) - posted_);
      const Duration until_due = start + from_seconds(static_cast<double>(due) * interval) - time;
      take_completions(posted         ? 0ns
                       : interval > 0 ? std::min(until_due, kLongestSleep)
                                      : kLongestSleep);
      session_.attend(time);
    }
    for (size_t qp = 0; qp < flows_.size(); ++qp) finish(qp);
    while (completed_ < posted_ || notes_in_flight_ > 0) take_completions(kLongestSleep);

    // Under a rate limit, the elapsed time includes the interval after the last message.
    const auto messages = static_cast<double>(meter_->messages());
    const double seconds = std::max(to_seconds(meter_->elapsed()), messages * interval);
    return {{"n_iterations", messages},
            {"seconds", seconds},
            {"per_second", messages / seconds},
            {"peak_per_second", std::max(meter_->peak_per_second(), messages / seconds)}};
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
    uint64_t messages = 0;
    for (const ibv_wc& completion : completions) {
      session_.check(completion);
      const size_t qp = completion.wr_id & UINT32_MAX;
      if (completion.opcode == IBV_WC_RDMA_WRITE) {
        messages += on_sent(flows_[qp], completion.wr_id);
      } else {
        on_immediate(qp, be32toh(completion.imm_data));
      }
      give_credit(qp);
      open(qp);
    }
    if (messages > 0) {
      completed_ += messages;
      meter_->add(now(), messages);
      session_.progress().add_bytes(messages * round_.size);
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
  std::optional<RateMeter> meter_;
  Ring<size_t> open_flows_;  // These QPs may have room to post.
  uint64_t posted_ = 0;
  uint64_t completed_ = 0;
  uint64_t notes_in_flight_ = 0;
};

}  // namespace

RoundResult run_bandwidth(Session& session, const RoundPlan& round) {
  const Options& options = session.options();
  Figures raw =
      options.raw ? measure_bare_link(session, round) : BandwidthRound(session, round).run();
  const double per_message = round.size * (options.gigabits ? 8e-9 : 0x1p-20);
  return {{{"n_iterations", raw["n_iterations"]},
           {"BW_peak", options.no_peak ? 0 : raw["peak_per_second"] * per_message},
           {"BW_average", raw["per_second"] * per_message},
           {"MsgRate", raw["per_second"] / 1e6},
           {"seconds", raw["seconds"]},
           {"CPU_util", raw["CPU_util"]}},
          {}};
}

}  // namespace mrc::perf
