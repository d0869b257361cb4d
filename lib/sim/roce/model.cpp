#include "sim/roce/model.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <deque>
#include <queue>
#include <vector>

#include "sim/progress.hpp"
#include "sim/roce/dcqcn.hpp"
#include "sim/roce/switches.hpp"

namespace mrc::sim::roce {
namespace {

constexpr uint64_t kMtu = wire::kMaxPathMtu;
// This gives an acknowledgement for each 16 KiB, as the simulated MRC hosts send.
constexpr uint64_t kPacketsPerAck = 4;
// This is the largest `retry_cnt` of an RC QP.
constexpr unsigned kRetries = 7;

// One QP's share of a write.
struct Stripe {
  uint64_t end_psn;
  uint32_t bytes;
  uint32_t write;
};

// Both ends of an RC connection.
struct Connection {
  size_t flow;
  Routes::Choice forward;
  Routes::Choice reverse;
  Dcqcn dcqcn;

  // These are posted, and not yet wholly acknowledged.
  std::deque<Stripe> stripes;
  // The requester has come this far, in PSNs. `next` goes back after a loss, and `sent` does not.
  uint64_t acknowledged = 0;
  uint64_t next = 0;
  uint64_t sent = 0;
  uint64_t posted = 0;
  // An acknowledgement has been requested up to this PSN.
  uint64_t awaited = 0;
  Duration paced_until{};
  Duration timeout_at = kNoEvent;
  // The QP's entries in the queue of timers for any other time are stale.
  Duration alarm_at = kNoEvent;
  unsigned retries = 0;
  bool is_scheduled = false;

  uint64_t expected = 0;
  // The responder sends only one NAK for each expected PSN.
  bool has_sent_nak = false;
  Duration next_cnp{};
};

// The application that posts a flow's writes.
struct Writer {
  struct Write {
    uint64_t bytes;
    uint64_t undelivered;
    uint64_t unacknowledged;
  };

  // The first of these has the number `completed_writes`.
  std::deque<Write> writes;
  uint32_t completed_writes = 0;
  uint32_t delivered_writes = 0;
  uint64_t posted = 0;
  uint64_t completed = 0;
  uint64_t delivered = 0;
  // The next stripe goes to this QP of the flow.
  uint32_t turn = 0;
};

class Model final : Switches::Nics {
 public:
  explicit Model(const Scenario& scenario)
      : scenario_(scenario),
        settings_(scenario.roce),
        progress_(scenario),
        routes_(scenario.fabric.topology),
        switches_(scenario, routes_, *this),
        writers_(scenario.flows.size()),
        ready_(scenario.fabric.topology.hosts) {
    Random ports(mix(scenario.seed));
    for (size_t flow = 0; flow < scenario.flows.size(); ++flow) {
      const FlowPlan& plan = scenario.flows[flow];
      for (uint32_t qp = 0; qp < settings_.qps; ++qp) {
        qps_.push_back({flow,
                        {plan.from, plan.to, ports.next()},
                        {plan.to, plan.from, ports.next()},
                        Dcqcn(settings_, scenario.fabric.bits_per_second)});
      }
    }
  }

  // Returns when the run ended.
  Duration run() {
    const std::vector<size_t> starts = progress_.starting_order();
    const Duration end = scenario_.duration.value_or(kNoEvent);
    Duration now{};
    for (auto next = starts.begin(); !progress_.is_over();) {
      const Duration start = next == starts.end() ? kNoEvent : scenario_.flows[*next].start;
      const Duration alarm = alarms_.empty() ? kNoEvent : alarms_.top().first;
      const Duration soonest = std::min({switches_.next_event(), start, alarm, end});
      if (soonest == kNoEvent) break;
      now = soonest;
      if (now == end) break;
      if (now == switches_.next_event()) {
        switches_.run_next_event();
      } else if (now == start) {
        post(*next++, now);
      } else {
        const uint32_t qp = alarms_.top().second;
        alarms_.pop();
        if (qps_[qp].alarm_at == now) on_alarm(qp, now);
      }
    }
    return now;
  }

  OrderedJson result(Duration end) {
    const auto of = [&](size_t link) -> auto& { return switches_.counters(link, end); };
    uint64_t pauses = 0;
    uint64_t dropped = 0;
    Duration paused{};
    for (size_t link = 0; link < 2 * scenario_.fabric.topology.cables(); ++link) {
      pauses += of(link).pauses;
      dropped += of(link).load.dropped;
      paused = std::max(paused, of(link).paused);
    }
    const auto load = [&](size_t link) -> const auto& { return of(link).load; };
    const auto was_crossed = [&](size_t link, const fabric::Fault& /*fault*/) {
      return of(link).met_fault || routes_.was_avoided(link);
    };
    const auto annotate = [&](size_t link, OrderedJson& entry) {
      entry["pauses"] = of(link).pauses;
      entry["paused_us"] = microseconds(of(link).paused);
    };
    OrderedJson result = progress_.describe(end, {load, was_crossed, annotate});
    result["transport"] = "roce";
    result["fabric"]["frame_bytes"] = kOverhead + kMtu;
    result["roce"] = {{"qps", settings_.qps},
                      {"pfc", settings_.pfc},
                      {"dcqcn", settings_.dcqcn},
                      {"convergence_us", microseconds(settings_.convergence)},
                      {"packets_sent", totals_.sent},
                      {"packets_resent", totals_.resent},
                      {"packets_dropped", dropped},
                      {"nacks_received", totals_.naks},
                      {"ecn_echoes", totals_.cnps},
                      {"timeouts", totals_.timeouts},
                      {"qp_errors", totals_.failures},
                      {"paths_moved", routes_.moves()},
                      {"pauses", pauses},
                      {"longest_paused_us", microseconds(paused)}};
    return result;
  }

 private:
  // This holds QPs by the times at which they need attention, the earliest first.
  using Agenda = std::priority_queue<std::pair<Duration, uint32_t>,
                                     std::vector<std::pair<Duration, uint32_t>>, std::greater<>>;

  void post(size_t flow, Duration now) {
    const FlowPlan& plan = scenario_.flows[flow];
    if (progress_.has_ended(flow) || now < plan.start) return;
    Writer& writer = writers_[flow];
    const uint64_t available = plan.fed_by ? writers_[*plan.fed_by].delivered : 0;
    while (const uint64_t bytes =
               plan.next_write(writer.posted, writer.completed, writer.writes.size(), available)) {
      const auto write = static_cast<uint32_t>(writer.completed_writes + writer.writes.size());
      writer.writes.push_back({bytes, bytes, bytes});
      writer.posted += bytes;
      const uint64_t share = (packets_in(bytes) + settings_.qps - 1) / settings_.qps * kMtu;
      for (uint64_t offset = 0; offset < bytes; offset += share) {
        const auto number = static_cast<uint32_t>(flow * settings_.qps + writer.turn);
        writer.turn = (writer.turn + 1) % settings_.qps;
        const auto size = static_cast<uint32_t>(std::min(share, bytes - offset));
        Connection& qp = qps_[number];
        qp.stripes.push_back({qp.posted += packets_in(size), size, write});
        schedule(number, now);
      }
    }
  }

  static uint64_t packets_in(uint64_t bytes) { return (bytes + kMtu - 1) / kMtu; }

  // QPs that are not held back by their rates take turns, because each goes to the back.
  void schedule(uint32_t number, Duration now) {
    Connection& qp = qps_[number];
    if (qp.next == qp.posted || std::exchange(qp.is_scheduled, true)) return;
    const Duration time = std::max(qp.paced_until, now);
    ready_[qp.forward.from].emplace(time, number);
    switches_.request_pull(qp.forward.from, time);
  }

  std::optional<Packet> pull(uint32_t host, Duration now) override {
    Agenda& ready = ready_[host];
    while (!ready.empty() && ready.top().first <= now) {
      const uint32_t number = ready.top().second;
      ready.pop();
      Connection& qp = qps_[number];
      qp.is_scheduled = false;
      if (qp.next < qp.posted && !progress_.has_ended(qp.flow)) return send(number, now);
    }
    if (!ready.empty()) switches_.request_pull(host, ready.top().first);
    return std::nullopt;
  }

  Packet send(uint32_t number, Duration now) {
    Connection& qp = qps_[number];
    const Stripe& stripe = *std::ranges::upper_bound(qp.stripes, qp.next, {}, &Stripe::end_psn);
    const bool is_last = qp.next + 1 == stripe.end_psn;
    const Packet packet{
        .psn = qp.next++,
        .qp = number,
        .route = routes_.follow(qp.forward),
        .write = stripe.write,
        .payload = static_cast<uint16_t>(is_last ? (stripe.bytes - 1) % kMtu + 1 : kMtu),
        .wants_ack = is_last || qp.next % kPacketsPerAck == 0};
    ++totals_.sent;
    totals_.resent += packet.psn < qp.sent ? 1 : 0;
    qp.sent = std::max(qp.sent, qp.next);
    if (packet.wants_ack) {
      qp.awaited = qp.next;
      if (qp.timeout_at == kNoEvent) start_timer(number, now);
    }
    qp.paced_until =
        now + Duration(static_cast<int64_t>(packet.wire_size() * 8e9 / qp.dcqcn.rate(now)));
    schedule(number, now);
    return packet;
  }

  void start_timer(uint32_t number, Duration now) {
    Connection& qp = qps_[number];
    qp.timeout_at = now + settings_.timeout * (1 << qp.retries);
    if (qp.timeout_at < qp.alarm_at) alarms_.emplace(qp.alarm_at = qp.timeout_at, number);
  }

  void on_alarm(uint32_t number, Duration now) {
    Connection& qp = qps_[number];
    qp.alarm_at = kNoEvent;
    if (qp.timeout_at == kNoEvent || progress_.has_ended(qp.flow)) return;
    if (qp.timeout_at > now) {
      alarms_.emplace(qp.alarm_at = qp.timeout_at, number);
      return;
    }
    ++totals_.timeouts;
    if (qp.retries++ < kRetries) return go_back(number, now);
    ++totals_.failures;
    progress_.on_failed(qp.flow, "the peer did not answer before the retries ran out");
  }

  void go_back(uint32_t number, Duration now) {
    Connection& qp = qps_[number];
    qp.next = qp.awaited = qp.acknowledged;
    qp.timeout_at = kNoEvent;
    schedule(number, now);
  }

  void on_arrival(const Packet& packet, Duration now) override {
    switch (packet.kind) {
      case Packet::Kind::kData: return on_data(packet, now);
      case Packet::Kind::kAck: return on_ack(packet, now);
      case Packet::Kind::kCnp: ++totals_.cnps; return qps_[packet.qp].dcqcn.on_cnp(now);
      case Packet::Kind::kNak: break;
    }
    ++totals_.naks;
    on_ack(packet, now);
    if (packet.psn == qps_[packet.qp].acknowledged) go_back(packet.qp, now);
  }

  void on_data(const Packet& packet, Duration now) {
    Connection& qp = qps_[packet.qp];
    const auto reply = [&](Packet::Kind kind) {
      switches_.send_control(
          {.psn = qp.expected, .qp = packet.qp, .route = routes_.follow(qp.reverse), .kind = kind},
          now);
    };
    if (packet.is_marked && now >= qp.next_cnp) {
      qp.next_cnp = now + settings_.cnp_interval;
      reply(Packet::Kind::kCnp);
    }
    if (packet.psn > qp.expected) {
      if (!std::exchange(qp.has_sent_nak, true)) reply(Packet::Kind::kNak);
      return;
    }
    if (packet.psn == qp.expected) {
      ++qp.expected;
      qp.has_sent_nak = false;
      deliver(qp.flow, packet, now);
    }
    if (packet.wants_ack) reply(Packet::Kind::kAck);
  }

  void deliver(size_t flow, const Packet& packet, Duration now) {
    progress_.on_delivered(flow, packet.payload, now);
    Writer& writer = writers_[flow];
    if ((writer.writes[packet.write - writer.completed_writes].undelivered -= packet.payload) > 0)
      return;
    for (size_t index = writer.delivered_writes - writer.completed_writes;
         index < writer.writes.size() && writer.writes[index].undelivered == 0; ++index) {
      writer.delivered += writer.writes[index].bytes;
      ++writer.delivered_writes;
    }
    if (const auto next = progress_.next_in_ring(flow)) post(*next, now);
  }

  void on_ack(const Packet& packet, Duration now) {
    Connection& qp = qps_[packet.qp];
    if (packet.psn <= qp.acknowledged || progress_.has_ended(qp.flow)) return;
    qp.acknowledged = packet.psn;
    qp.next = std::max(qp.next, qp.acknowledged);
    qp.retries = 0;
    qp.timeout_at = kNoEvent;
    if (qp.awaited > qp.acknowledged) start_timer(packet.qp, now);

    Writer& writer = writers_[qp.flow];
    for (; !qp.stripes.empty() && qp.stripes[0].end_psn <= qp.acknowledged; qp.stripes.pop_front())
      writer.writes[qp.stripes[0].write - writer.completed_writes].unacknowledged -=
          qp.stripes[0].bytes;
    while (!writer.writes.empty() && writer.writes[0].unacknowledged == 0) {
      writer.completed += writer.writes[0].bytes;
      writer.writes.pop_front();
      ++writer.completed_writes;
    }
    if (writer.completed == scenario_.flows[qp.flow].size) progress_.on_finished(qp.flow, now);
    post(qp.flow, now);
  }

  const Scenario& scenario_;
  const RoceSettings& settings_;
  Progress progress_;
  Routes routes_;
  Switches switches_;
  std::vector<Writer> writers_;
  // Each flow has `settings_.qps` of these, in the order of the flows.
  std::deque<Connection> qps_;
  // Each host has the QPs that have something to send.
  std::vector<Agenda> ready_;
  Agenda alarms_;
  struct {
    uint64_t sent = 0;
    uint64_t resent = 0;
    uint64_t naks = 0;
    uint64_t cnps = 0;
    uint64_t timeouts = 0;
    uint64_t failures = 0;
  } totals_;
};

}  // namespace

OrderedJson simulate(const Scenario& scenario) {
  Model model(scenario);
  return model.result(model.run());
}

}  // namespace mrc::sim::roce
