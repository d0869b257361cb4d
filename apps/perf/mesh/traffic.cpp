#include "perf/mesh/traffic.hpp"

#include <algorithm>
#include <thread>
#include <vector>

#include "perf/common/clock.hpp"

namespace mrc::perf::mesh {
namespace {

// The writes in flight at the end get this long to finish.
constexpr Duration kDrainTime = 200ms;
// However short the run, a pair gets this long to complete its first write.
constexpr Duration kLeastTimeForOneWrite = 1s;

// The payload that each flow had delivered, read between two times, and the device's counters.
struct TrafficSample {
  Instant begun;
  std::vector<uint64_t> bytes;
  Counters counters;
  Instant ended;
};

class MeshTraffic {
 public:
  MeshTraffic(const MeshOptions& options, Endpoint& endpoint, const Buffer& source,
              std::span<MeshFlow> flows, Group& group)
      : options_(options),
        size_(options.endpoint.sizes[0]),
        endpoint_(endpoint),
        source_(source),
        flows_(flows),
        group_(group) {}

  Counters write() {
    const Options& options = options_.endpoint;
    const Instant start = attended_ = now();
    end_ = start + options.duration;
    for (uint32_t depth = 0; depth < options.tx_depth; ++depth) {
      for (size_t qp = 0; qp < flows_.size() * options.qps; ++qp) {
        if (flow_of(qp).sends) post(qp);
      }
    }
    run_until(start + options.margin);
    const TrafficSample first = sample();
    run_until(end_ - options.margin);
    const TrafficSample last = sample();
    run_until(end_);
    finish(start);

    // The clock gives the window, because this process may have been descheduled at a margin.
    const double seconds = to_seconds(last.ended - first.begun);
    for (size_t i = 0; i < flows_.size(); ++i)
      flows_[i].gbps = static_cast<double>(last.bytes[i] - first.bytes[i]) * 8e-9 / seconds;
    return last.counters - first.counters;
  }

 private:
  void run_until(Instant until) {
    for (Instant time = now(); time < until; time = now()) poll(time);
  }

  void poll(Instant time) {
    const auto completions = endpoint_.poll();
    for (const ibv_wc& completion : completions) {
      MeshFlow& flow = flow_of(completion.wr_id);
      --in_flight_;
      if (completion.status == IBV_WC_SUCCESS) {
        ++flow.completed;
        if (time < end_) post(completion.wr_id);
      } else if (flow.status == IBV_WC_SUCCESS) {
        flow.status = completion.status;
      }
    }
    if (completions.empty()) std::this_thread::yield();
    if (time - attended_ < 20ms) return;
    attended_ = time;
    group_.attend();
  }

  TrafficSample sample() {
    TrafficSample taken{.begun = now()};
    for (const MeshFlow& flow : flows_) taken.bytes.push_back(flow.completed * size_);
    for (size_t qp = 0; qp < flows_.size() * options_.endpoint.qps; ++qp) {
      if (!flow_of(qp).sends)
        taken.bytes[qp / options_.endpoint.qps] += endpoint_.bytes_received(qp);
    }
    taken.ended = now();
    taken.counters = endpoint_.counters();
    return taken;
  }

  // A flow that needs a whole write either gets one or runs out of retries, so the wait ends.
  void finish(Instant start) {
    for (Instant time = now(); in_flight_ > 0; time = now()) {
      const auto awaits_first_write = [&](const MeshFlow& flow) {
        return flow.sends && flow.completed == 0 && flow.status == IBV_WC_SUCCESS &&
               (flow.needs_whole_write || time < start + kLeastTimeForOneWrite);
      };
      if (time > end_ + kDrainTime && std::ranges::none_of(flows_, awaits_first_write)) break;
      poll(time);
    }
    for (size_t qp = 0; in_flight_ > 0 && qp < flows_.size() * options_.endpoint.qps; ++qp) {
      if (flow_of(qp).sends) endpoint_.abandon(qp);
    }
  }

  MeshFlow& flow_of(size_t qp) { return flows_[qp / options_.endpoint.qps]; }

  void post(size_t qp) {
    ibv_sge piece{reinterpret_cast<uintptr_t>(source_.data()), size_, source_.lkey()};
    ibv_send_wr write{};
    write.wr_id = qp;
    write.sg_list = &piece;
    write.num_sge = 1;
    write.opcode = IBV_WR_RDMA_WRITE;
    write.send_flags = IBV_SEND_SIGNALED;
    write.wr.rdma = {flow_of(qp).remote_address, flow_of(qp).remote_key};
    endpoint_.post(qp, write);
    ++in_flight_;
  }

  const MeshOptions& options_;
  uint32_t size_;
  Endpoint& endpoint_;
  const Buffer& source_;
  std::span<MeshFlow> flows_;
  Group& group_;
  Instant end_;
  Instant attended_;
  uint64_t in_flight_ = 0;
};

}  // namespace

Counters write_flows(const MeshOptions& options, Endpoint& endpoint, const Buffer& source,
                     std::span<MeshFlow> flows, Group& group) {
  return MeshTraffic(options, endpoint, source, flows, group).write();
}

}  // namespace mrc::perf::mesh
