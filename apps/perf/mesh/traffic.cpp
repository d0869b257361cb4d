#include "perf/mesh/traffic.hpp"

#include <thread>

#include "perf/common/clock.hpp"

namespace mrc::perf {
namespace {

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

  void write() {
    const Options& options = options_.endpoint;
    const Instant start = now();
    const Instant end = start + options.duration;
    for (uint32_t depth = 0; depth < options.tx_depth; ++depth) {
      for (size_t qp = 0; qp < flows_.size() * options.qps; ++qp) {
        if (flow_of(qp).sends) post(qp);
      }
    }
    for (Instant time = start, attended = start; in_flight_ > 0 || time < end; time = now()) {
      const auto completions = endpoint_.poll();
      for (const ibv_wc& completion : completions) {
        MeshFlow& flow = flow_of(completion.wr_id);
        if (completion.status != IBV_WC_SUCCESS) {
          group_.attend();  // If another rank has failed, its reason is the more useful one.
          throw Error(EIO,
                      "a write from rank {} to rank {} failed: {}; try mrc doctor --peer there",
                      options_.rank, flow.peer, ibv_wc_status_str(completion.status));
        }
        --in_flight_;
        if (time >= start + options.margin && time < end - options.margin) ++flow.measured;
        if (time < end) post(completion.wr_id);
      }
      if (completions.empty()) std::this_thread::yield();
      if (time - attended < 20ms) continue;
      attended = time;
      group_.attend();
    }
  }

 private:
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
  uint64_t in_flight_ = 0;
};

}  // namespace

void write_flows(const MeshOptions& options, Endpoint& endpoint, const Buffer& source,
                 std::span<MeshFlow> flows, Group& group) {
  MeshTraffic(options, endpoint, source, flows, group).write();
}

}  // namespace mrc::perf
