// Measures what a crowd of QPs or peers costs, with plain verbs between two processes on the
// default device. Each measurement prints one figure, and is meant to be compared with itself at
// another COUNT.
//
// usage: crowd CORE CORE MEASUREMENT COUNT
//   waiting  The rate of a stream, while COUNT QPs wait for a receive with 4,000 writes behind it.
//   small    The median time of an 8 B write, and the rate of COUNT QPs that send 1 MiB writes
//            beside it. Each QP has its own CQ, and one thread polls them in turn.
//   peers    The time to connect QPs to COUNT different peers.
//   destroy  The time to destroy COUNT QPs that have writes outstanding.
#include <fmt/format.h>
#include <infiniband/verbs.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "perf/common/clock.hpp"
#include "perf/common/program.hpp"
#include "pinning.hpp"

using namespace mrc;

namespace {

constexpr uint32_t kMebibyte = 1 << 20;
constexpr Duration kSampleTime = 500ms;

template <typename T>
T* made(T* object, const char* what) {
  if (object == nullptr) throw Error(errno, "cannot make {}: {}", what, errno_text());
  return object;
}

void require_zero(int error, const char* call) {
  if (error != 0) throw Error(error, "{} failed: {}", call, errno_text(error));
}

// A QP, with the counts of its signalled writes.
struct Sender {
  ibv_qp* qp;
  uint64_t posted = 0;
  uint64_t completed = 0;
};

// One of the two processes. The verbs objects last until the process ends.
class Process {
 public:
  Process(int socket, bool sends) : socket_(socket), sends_(sends) {
    int count = 0;
    ibv_device** devices = made(ibv_get_device_list(&count), "the device list");
    const auto ours = std::find_if(devices, devices + count, [](ibv_device* device) {
      return std::string(ibv_get_device_name(device)) == "mrc0";
    });
    if (ours == devices + count) throw Error(ENODEV, "there is no device mrc0");
    context_ = made(ibv_open_device(*ours), "a context");
    ibv_free_device_list(devices);
    domain_ = made(ibv_alloc_pd(context_), "a PD");
    region_ = made(ibv_reg_mr(domain_, memory_.data(), memory_.size(),
                              IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
                   "an MR");
    Identity own{{}, reinterpret_cast<uintptr_t>(memory_.data()), region_->rkey};
    require_zero(ibv_query_gid(context_, 1, 0, &own.gid), "ibv_query_gid");
    peer_ = exchange_with_peer(own);
  }

  const ibv_gid& peer_gid() const { return peer_.gid; }
  ibv_cq* make_cq(size_t entries) {
    return made(ibv_create_cq(context_, static_cast<int>(entries), nullptr, nullptr, 0), "a CQ");
  }
  ibv_qp* make_qp(ibv_cq* cq, uint32_t depth) {
    ibv_qp_init_attr wanted{
        .send_cq = cq, .recv_cq = cq, .cap = {depth, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    return made(ibv_create_qp(domain_, &wanted), "a QP");
  }
  // Both processes call this at the same point, and each gets one end of a connection.
  ibv_qp* make_pair(ibv_cq* cq, uint32_t depth) {
    ibv_qp* qp = make_qp(cq, depth);
    connect(qp, peer_.gid, exchange_with_peer(qp->qp_num));
    return qp;
  }
  static void connect(ibv_qp* qp, const ibv_gid& gid, uint32_t qpn);

  // Waits for the other process, and returns whether this process is the sender. The receiver then
  // polls `cq` until the sender has ended.
  bool start(ibv_cq* cq) const {
    exchange_with_peer(0);
    ibv_wc completion{};
    for (char byte = 0; !sends_ && recv(socket_, &byte, 1, MSG_DONTWAIT) < 0;) {
      for (int i = 0; i < 1000; ++i) ibv_poll_cq(cq, 1, &completion);
    }
    return sends_;
  }

  void write(ibv_qp* qp, uint32_t size, unsigned flags,
             ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE) const {
    ibv_sge piece{reinterpret_cast<uintptr_t>(memory_.data()), size, region_->lkey};
    ibv_send_wr request{.sg_list = &piece, .num_sge = 1, .opcode = opcode, .send_flags = flags};
    request.wr.rdma = {peer_.address, peer_.rkey};
    ibv_send_wr* refused = nullptr;
    require_zero(ibv_post_send(qp, &request, &refused), "ibv_post_send");
  }
  // Posts until `depth` writes are outstanding, polls once, and returns the number of completions.
  int keep_busy(Sender& sender, uint32_t size, uint64_t depth) const {
    for (; sender.posted - sender.completed < depth; ++sender.posted)
      write(sender.qp, size, IBV_SEND_SIGNALED);
    std::array<ibv_wc, 16> completions;
    const int count = ibv_poll_cq(sender.qp->send_cq, completions.size(), completions.data());
    if (count < 0 || (count > 0 && completions[count - 1].status != IBV_WC_SUCCESS))
      throw Error(EIO, "a write failed");
    sender.completed += count;
    return count;
  }

 private:
  struct Identity {
    ibv_gid gid;
    uint64_t address;
    uint32_t rkey;
  };

  template <typename T>
  T exchange_with_peer(T value) const {
    if (send(socket_, &value, sizeof value, MSG_NOSIGNAL) != sizeof value ||
        recv(socket_, &value, sizeof value, 0) != sizeof value) {
      throw Error(EIO, "the other process is gone");
    }
    return value;
  }

  int socket_;
  bool sends_;
  std::vector<uint8_t> memory_ = std::vector<uint8_t>(kMebibyte);
  ibv_context* context_;
  ibv_pd* domain_;
  ibv_mr* region_;
  Identity peer_;
};

void Process::connect(ibv_qp* qp, const ibv_gid& gid, uint32_t qpn) {
  ibv_qp_attr wanted{.path_mtu = IBV_MTU_4096,
                     .dest_qp_num = qpn,
                     .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                     .ah_attr = {.grh = {.dgid = gid}, .is_global = 1, .port_num = 1},
                     .port_num = 1,
                     .timeout = 14,
                     .retry_cnt = 7,
                     .rnr_retry = 7};
  const auto move_to = [&](ibv_qp_state state, int mask) {
    wanted.qp_state = state;
    require_zero(ibv_modify_qp(qp, &wanted, IBV_QP_STATE | mask), "ibv_modify_qp");
  };
  move_to(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  move_to(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  move_to(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                           IBV_QP_MAX_QP_RD_ATOMIC);
}

double gigabits_per_second(uint64_t bytes) {
  return static_cast<double>(bytes) * 8 / to_seconds(kSampleTime) / 1e9;
}

void measure_waiting(Process& process, size_t count) {
  constexpr uint32_t kBehind = 4000;
  constexpr uint32_t kSize = 1 << 16;
  ibv_cq* failures = process.make_cq(count * (kBehind + 1) + 1);
  std::vector<ibv_qp*> waiting(count);
  for (ibv_qp*& qp : waiting) qp = process.make_pair(failures, kBehind + 1);
  Sender stream{process.make_pair(process.make_cq(32), 32)};
  if (!process.start(failures)) return;

  for (ibv_qp* qp : waiting) {
    process.write(qp, 64, 0, IBV_WR_RDMA_WRITE_WITH_IMM);
    for (uint32_t i = 0; i < kBehind; ++i) process.write(qp, 64, 0);
  }
  const auto stream_once = [&] {
    uint64_t writes = 0;
    for (const Instant end = perf::now() + kSampleTime; perf::now() < end;)
      writes += process.keep_busy(stream, kSize, 32);
    return gigabits_per_second(writes * kSize);
  };
  // The waiting QPs send their own writes during the first run.
  stream_once();
  const double rate = stream_once();
  if (ibv_wc failure{}; ibv_poll_cq(failures, 1, &failure) != 0)
    throw Error(EIO, "a waiting QP failed");
  fmt::print("{{\"BW_average\": {:.2f}}}\n", rate);
}

void measure_small(Process& process, size_t count) {
  Sender small{process.make_pair(process.make_cq(1), 1)};
  std::vector<Sender> bulk(count);
  for (Sender& sender : bulk) sender.qp = process.make_pair(process.make_cq(16), 16);
  if (!process.start(small.qp->send_cq)) return;

  std::vector<double> times;
  uint64_t bulk_writes = 0;
  const Instant start = perf::now();
  for (Instant posted = start; perf::now() < start + 2 * kSampleTime;) {
    if (small.posted == small.completed) posted = perf::now();
    if (process.keep_busy(small, 8, 1) > 0) times.push_back(to_seconds(perf::now() - posted));
    for (Sender& sender : bulk) bulk_writes += process.keep_busy(sender, kMebibyte, 16);
  }
  if (times.empty()) throw Error(EIO, "no small write completed");
  std::sort(times.begin(), times.end());
  fmt::print("{{\"t_typical\": {:.1f}, \"BW_average\": {:.2f}}}\n", times[times.size() / 2] * 1e6,
             gigabits_per_second(bulk_writes * kMebibyte / 2));
}

void print_time_since(Instant start) {
  fmt::print("{{\"wall\": {:.5f}}}\n", to_seconds(perf::now() - start));
}

void measure_peers(Process& process, size_t count) {
  ibv_cq* cq = process.make_cq(1);
  process.make_pair(cq, 1);
  if (!process.start(cq)) return;

  const Instant start = perf::now();
  for (size_t i = 0; i < count; ++i) {
    ibv_gid gid = process.peer_gid();
    gid.global.interface_id = i + 1;
    Process::connect(process.make_qp(cq, 1), gid, 99);
  }
  print_time_since(start);
}

void measure_destroy(Process& process, size_t count) {
  constexpr int kWrites = 4;
  ibv_cq* cq = process.make_cq(count * kWrites);
  std::vector<ibv_qp*> qps(count);
  for (ibv_qp*& qp : qps) qp = process.make_pair(cq, kWrites);
  if (!process.start(cq)) return;

  // Each QP gets a short write that may complete, and long writes that keep the QP busy.
  for (int i = 0; i < kWrites; ++i) {
    for (ibv_qp* qp : qps) process.write(qp, i == 0 ? 8 : kMebibyte, IBV_SEND_SIGNALED);
  }
  const Instant start = perf::now();
  for (ibv_qp* qp : qps) require_zero(ibv_destroy_qp(qp), "ibv_destroy_qp");
  print_time_since(start);
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const std::map<std::string, void (*)(Process&, size_t)> measurements{
      {"waiting", measure_waiting},
      {"small", measure_small},
      {"peers", measure_peers},
      {"destroy", measure_destroy}};
  std::array<int, 2> sockets{};
  if (argc != 5 || !measurements.contains(argv[3]) ||
      socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets.data()) != 0)
    return 2;
  const int end = fork() == 0 ? 0 : 1;
  close(sockets[1 - end]);
  pin_to(argv[1 + end]);
  // The registered memory must outlive the device's threads, which run until the process exits.
  static Process* process = nullptr;
  const int status = perf::run_program("crowd", [&] {
    process = new Process(sockets[end], end == 1);
    measurements.at(argv[3])(*process, std::stoul(argv[4]));
  });
  close(sockets[end]);
  if (end == 1) wait(nullptr);
  return status;
}
