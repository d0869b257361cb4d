#include "sim/simulation.hpp"

#include <algorithm>
#include <memory>
#include <vector>

namespace mrc::sim {
namespace {

// A host's polls are at least this far apart, so that virtual time always advances.
constexpr Duration kShortestPoll = 10ns;
// A stuck QP runs out of retries long before this time has passed.
constexpr Duration kLongestWithoutProgress = 30s;

}  // namespace

Simulation::Simulation(const Scenario& scenario)
    : scenario_(scenario),
      flow_state_(scenario,
                  [this](size_t flow, uint64_t offset, std::span<const uint8_t> payload) {
                    flows_[flow].on_placed(offset, payload);
                  }),
      network_(scenario.fabric, pool_, *this, scenario.seed),
      slots_(scenario.fabric.topology.hosts) {
  for (const fabric::Fault& fault : scenario.faults) {
    network_.schedule(fault, kOrigin);
    if (fault.kills() && !scenario.flows.empty())
      tap_ = [this](const wire::Frame& frame, Instant now) { watch_.on_sent(frame, now); };
  }
  create_hosts();
  for (size_t number = 0; number < scenario.flows.size(); ++number) {
    const FlowPlan& plan = scenario.flows[number];
    flows_.emplace_back(scenario, number, flow_state_, *slots_[plan.from].host,
                        *slots_[plan.to].host);
  }
}

void Simulation::create_hosts() {
  std::vector<size_t> completions(slots_.size());
  for (const FlowPlan& plan : scenario_.flows) {
    completions[plan.from] += plan.depth();
    completions[plan.to] += plan.depth();
  }
  for (uint32_t number = 0; number < slots_.size(); ++number) {
    if (completions[number] == 0 && !scenario_.maps) continue;
    slots_[number].host = std::make_unique<SimulatedHost>(
        scenario_, number, completions[number], network_, pool_, flow_state_.memory.placer(), tap_);
    slots_[number].host->poll(kOrigin - 1ms);
    if (scenario_.maps) start_probing(number);
  }
}

void Simulation::start_probing(uint32_t number) {
  const path::Topology& plan = scenario_.fabric.topology;
  // The timeout counts rounds of probes. It has two to spare, because two rounds may start only a
  // moment apart.
  const auto timeout =
      static_cast<uint32_t>(2 + scenario_.fabric.base_rtt() / transport::LoopProber::kInterval);
  SimulatedHost& host = *slots_[number].host;
  host.engine().agent().prober().emplace(
      host.shared(), path::loops_of(plan, plan.location(number), false), timeout);
  wake(number, kOrigin);
}

control::Survey Simulation::survey() {
  control::Survey all{scenario_.fabric.topology};
  for (const HostSlot& slot : slots_)
    all.merge(
        control::Survey::of(all.plan, slot.host->address(), *slot.host->engine().agent().prober()));
  return all;
}

void Simulation::on_arrival(fabric::Node host, const wire::Frame& frame, Instant now) {
  SimulatedHost* receiver = slots_[host.index].host.get();
  if (receiver == nullptr) return pool_.release({&frame, 1});
  receiver->take_in(host.plane, frame);
  wake(host.index, std::max(now, receiver->deadline()));
}

void Simulation::on_link_change(fabric::Node host, bool up, Instant now) {
  if (!slots_[host.index].host) return;
  slots_[host.index].host->set_link(host.plane, up);
  wake(host.index, now);
}

void Simulation::wake(uint32_t host, Instant time) {
  if (time >= slots_[host].wakes) return;
  slots_[host].wakes = time;
  alarms_.emplace(time, host);
}

void Simulation::drive(size_t flow, Instant now) {
  const FlowPlan& plan = flows_[flow].plan();
  flows_[flow].post(plan.fed_by ? flows_[*plan.fed_by].received_in_order() : 0, now);
}

void Simulation::run_host(uint32_t number, Instant now) {
  SimulatedHost& host = *slots_[number].host;
  slots_[number].wakes = kNever;
  host.poll(now);
  for (ibv_wc completion{}; host.completions().poll({&completion, 1}).count == 1;) {
    flows_[completion.wr_id].on_completion(completion, now);
    if (completion.status != IBV_WC_SUCCESS) continue;
    const bool was_sent = completion.opcode == IBV_WC_RDMA_WRITE;
    drive(was_sent ? completion.wr_id : *flow_state_.progress.next_in_ring(completion.wr_id), now);
  }
  wake(number, std::max(host.deadline(), now + kShortestPoll));
}

void Simulation::note_loads() {
  for (size_t link = 0; link < 2 * scenario_.fabric.topology.cables(); ++link) {
    packets_at_half_time_.push_back(network_.load(link / 2, link % 2 == 1).data_packets);
  }
}

void Simulation::run() {
  const std::vector<size_t> starts = flow_state_.progress.starting_order();
  const Instant end = scenario_.duration ? kOrigin + *scenario_.duration : kNever;
  Instant half_time = scenario_.duration ? kOrigin + *scenario_.duration / 2 : kNever;
  Instant last_poll = kOrigin;

  for (auto next = starts.begin(); scenario_.maps || !flow_state_.progress.is_over();) {
    const Instant alarm = alarms_.empty() ? kNever : alarms_.top().first;
    const Instant start = next == starts.end() ? kNever : kOrigin + flows_[*next].plan().start;
    const Instant now = std::min({network_.next_event(), alarm, start, half_time, end});
    if (now == kNever || (start == kNever && now - last_poll > kLongestWithoutProgress)) return;
    flow_state_.now = now - kOrigin;
    if (now == end) return;

    if (now == network_.next_event()) {
      network_.run_next_event();
    } else if (now == start) {
      drive(*next, last_poll = now);
      wake(flows_[*next++].plan().from, now);
    } else if (now == alarm) {
      const uint32_t host = alarms_.top().second;
      alarms_.pop();
      if (slots_[host].wakes == now) run_host(host, last_poll = now);
    } else {
      note_loads();
      half_time = kNever;
    }
  }
}

}  // namespace mrc::sim
