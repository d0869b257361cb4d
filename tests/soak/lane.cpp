#include "soak/lane.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <thread>
#include <vector>

#include "base/random.hpp"
#include "base/time.hpp"
#include "soak/guarded_memory.hpp"
#include "soak/queue.hpp"

namespace mrc::soak {
namespace {

constexpr Duration kLongestEpisode = 60s;
constexpr uint64_t kReceiveId = 1 << 20;

struct Message {
  size_t offset;
  uint32_t length;
  bool immediate;
};

// What one end of a QP writes, which both ends work out from the seed. Between messages are gaps.
struct Plan {
  explicit Plan(uint64_t given) : seed(given) {
    Random random(seed);
    for (uint32_t left = 1 + random.below(Queue::kDepth); left > 0; --left) {
      const uint32_t length = random.chance(0.2)
                                  ? (256 << random.below(7)) + random.below(3) - 1
                                  : random.below(1 << random.below(random.chance(0.02) ? 24 : 18));
      messages.push_back({size += random.below(9), length, left == 1 || random.chance(0.3)});
      size += length;
    }
    size = std::max<size_t>(size, 1);
  }

  uint8_t byte_at(size_t offset) const {
    return static_cast<uint8_t>(mix(seed + offset / 8) >> offset % 8 * 8) | 1;
  }

  uint64_t seed;
  size_t size = 0;
  std::vector<Message> messages;
};

struct RemoteMemory {
  explicit RemoteMemory(const std::optional<GuardedMemory>& memory)
      : address(memory->address()), key(memory->region().rkey) {}
  RemoteMemory() = default;

  uint64_t address = 0;
  uint32_t key = 0;
};

struct LaneCard {
  ibv_gid gid;
  uint32_t qpn;
  RemoteMemory target;
  RemoteMemory source;
  RemoteMemory counter;
  uint64_t seed;
};

// One end of one QP. Between two plain QPs, some messages with an immediate are SENDs. Each end
// then also reads every fourth message of the peer's from its source, and counts those READs with
// an atomic.
class LaneFlow {
 public:
  LaneFlow(const SoakDevice& device, uint64_t seed, const Plan& incoming)
      : out_(seed), in_(incoming), queue_(device, seed % 2 == 0) {
    source_.emplace(device.pd, out_.size, seed % 4 < 2);
    target_.emplace(device.pd, in_.size, seed % 8 < 4);
    if (both_are_plain()) fetched_.emplace(device.pd, in_.size, seed % 16 < 8);
    counter_.emplace(device.pd, kCounterWords * sizeof(uint64_t), true);
    for (size_t i = 0; i < out_.size; ++i) source_->bytes()[i] = out_.byte_at(i);
  }

  LaneCard card(const SoakDevice& device) const {
    return {device.gid,
            queue_.number(),
            RemoteMemory(target_),
            RemoteMemory(source_),
            RemoteMemory(counter_),
            out_.seed};
  }

  void connect(const LaneCard& peer) {
    peer_ = peer;
    ibv_qp_attr attr{.qp_state = IBV_QPS_INIT};
    attr.qp_access_flags = kRemoteAccess;
    attr.max_rd_atomic = attr.max_dest_rd_atomic = 1 + out_.seed % 7;
    queue_.modify(attr, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MAX_QP_RD_ATOMIC |
                            IBV_QP_MAX_DEST_RD_ATOMIC);
    for (size_t i = 0; i < in_.messages.size(); ++i) {
      const auto& [offset, length, immediate] = in_.messages[i];
      ibv_sge piece{target_->address() + offset, length, target_->region().lkey};
      if (immediate)
        queue_.post(ibv_recv_wr{kReceiveId + awaited_.emplace_back(i), nullptr, &piece, 1});
    }
    attr.qp_state = IBV_QPS_RTR;
    attr.path_mtu = static_cast<ibv_mtu>(IBV_MTU_256 + (out_.seed ^ in_.seed) % 5);
    attr.dest_qp_num = peer.qpn;
    attr.rq_psn = first_psn(in_);
    attr.sq_psn = first_psn(out_);
    attr.ah_attr.is_global = 1;
    attr.ah_attr.grh.dgid = peer.gid;
    queue_.modify(attr,
                  IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN);
    attr.qp_state = IBV_QPS_RTS;
    attr.timeout = 18;
    attr.retry_cnt = 7;
    queue_.modify(attr, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT);
  }

  void post_all() {
    for (const auto& [offset, length, immediate] : out_.messages) {
      ibv_sge piece{source_->address() + offset, length, source_->region().lkey};
      const bool is_send = immediate && both_are_plain() && posted_ % 2 == 0;
      ibv_send_wr request{posted_, nullptr, &piece, length > 0 ? 1 : 0,
                          is_send     ? IBV_WR_SEND_WITH_IMM
                          : immediate ? IBV_WR_RDMA_WRITE_WITH_IMM
                                      : IBV_WR_RDMA_WRITE};
      request.imm_data = posted_++;
      request.wr.rdma = {peer_.target.address + offset, peer_.target.key};
      queue_.post(request);
    }
    for (size_t i = 0; both_are_plain() && i < in_.messages.size(); i += kReadStride) post_read(i);
  }

  bool is_done() const { return completed_ == posted_ && awaited_.empty(); }

  // Returns the status of the first completion that is an error.
  ibv_wc_status poll(Totals& totals) {
    ibv_wc_status status = IBV_WC_SUCCESS;
    for (ibv_wc done{}; queue_.poll(done); ++totals.completions) {
      if (status == IBV_WC_SUCCESS) status = done.status;
      if (done.wr_id < kReceiveId) {
        if (done.wr_id != completed_++)
          throw Error(EIO, "send {} completed out of turn", done.wr_id);
        if (done.status == IBV_WC_SUCCESS && done.opcode == IBV_WC_FETCH_ADD && fetched_)
          check_read((done.wr_id - out_.messages.size()) / 2, totals);
        continue;
      }
      if (awaited_.empty() || done.wr_id != kReceiveId + awaited_.front())
        throw Error(EIO, "receive {} completed out of turn", done.wr_id - kReceiveId);
      if (done.status == IBV_WC_SUCCESS) check_through(awaited_.front(), done, totals);
      awaited_.pop_front();
    }
    return status;
  }

  void drop_memory() {
    source_.reset();
    target_.reset();
    fetched_.reset();
    counter_.reset();
  }
  void flush() const { queue_.modify({.qp_state = IBV_QPS_ERR}, IBV_QP_STATE); }

 private:
  static constexpr size_t kReadStride = 4;
  // The first word is the peer's to add to, and the others take the results of this end's atomics.
  static constexpr size_t kCounterWords = 1 + Queue::kDepth / kReadStride;

  bool both_are_plain() const { return out_.seed % 2 == 0 && in_.seed % 2 == 0; }

  void post_read(size_t index) {
    const Message& message = in_.messages[index];
    ibv_sge piece{fetched_->address() + message.offset, message.length, fetched_->region().lkey};
    ibv_send_wr request{posted_++, nullptr, &piece, 1, IBV_WR_RDMA_READ};
    request.wr.rdma = {peer_.source.address + message.offset, peer_.source.key};
    queue_.post(request);
    piece = {counter_->address() + (1 + index / kReadStride) * sizeof(uint64_t), sizeof(uint64_t),
             counter_->region().lkey};
    request = {posted_++, nullptr, &piece, 1, IBV_WR_ATOMIC_FETCH_AND_ADD};
    request.wr.atomic = {peer_.counter.address, 1, 0, peer_.counter.key};
    queue_.post(request);
  }

  // Checks a READ, and the atomic behind it, which `earlier` such pairs came before.
  void check_read(size_t earlier, Totals& totals) const {
    if (reinterpret_cast<const uint64_t*>(counter_->bytes().data())[1 + earlier] != earlier)
      throw Error(EIO, "atomic {} of plan {} found a wrong count", earlier, in_.seed);
    const Message& message = in_.messages[earlier * kReadStride];
    for (size_t at = message.offset; at < message.offset + message.length; ++at) {
      if (fetched_->bytes()[at] != in_.byte_at(at))
        throw Error(EIO, "byte {} of plan {} was read wrongly", at, in_.seed);
    }
    totals.bytes_checked += message.length;
  }

  static uint32_t first_psn(const Plan& plan) { return (0xFFFFFF - plan.seed % 4096) & 0xFFFFFF; }

  void check_through(size_t last, const ibv_wc& done, Totals& totals) {
    if (done.imm_data != last || done.byte_len != in_.messages[last].length)
      throw Error(EIO, "immediate {} came in place of {}, or with another length", done.imm_data,
                  last);
    for (; target_ && next_checked_ <= last; ++next_checked_) {
      const Message& message = in_.messages[next_checked_];
      for (; checked_ < message.offset + message.length; ++checked_) {
        if (target_->bytes()[checked_] != (checked_ < message.offset ? 0 : in_.byte_at(checked_)))
          throw Error(EIO, "byte {} of plan {} is wrong", checked_, in_.seed);
      }
      totals.bytes_checked += message.length;
    }
  }

  Plan out_;
  Plan in_;
  std::optional<GuardedMemory> source_;
  std::optional<GuardedMemory> target_;
  std::optional<GuardedMemory> fetched_;
  std::optional<GuardedMemory> counter_;
  Queue queue_;
  LaneCard peer_{};
  uint32_t posted_ = 0;
  uint32_t completed_ = 0;
  std::deque<size_t> awaited_;  // the messages whose immediates have not come
  size_t next_checked_ = 0;
  size_t checked_ = 0;
};

class Lane {
 public:
  Lane(const SoakDevice& device, const UniqueFd& socket, Totals& totals)
      : device_(device), socket_(socket), totals_(totals) {}

  // False once the peer has gone.
  bool play(uint64_t seed) {
    uint64_t theirs = seed;
    if (!trade(theirs)) return false;
    Random shared(seed ^ theirs);
    std::deque<LaneFlow> flows;
    for (uint32_t i = shared.below(1 << shared.below(8)) + 1; i > 0; --i, ++totals_.qps) {
      LaneCard card =
          flows.emplace_back(device_, mix(seed + i), Plan(mix(theirs + i))).card(device_);
      if (!trade(card)) return false;
      flows.back().connect(card);
    }
    if (!trade(seed)) return false;
    for (LaneFlow& flow : flows) flow.post_all();

    const bool breaks_off = shared.chance(0.15);
    if (breaks_off) {
      std::this_thread::sleep_for(seed % 2000 * 1us);
      for (LaneFlow& flow : flows) flow.drop_memory();
      std::this_thread::sleep_for(seed % 500 * 1us);
    } else {
      finish(flows);
    }
    // Its acknowledgements may be lost, so the QPs stay until the peer is done too.
    const bool goes_on = breaks_off || trade(seed);
    for (LaneFlow& flow : flows) {
      flow.flush();
      flow.poll(totals_);
      if (!flow.is_done()) throw Error(EIO, "a request has no completion");
    }
    return goes_on;
  }

 private:
  template <typename T>
  bool trade(T& value) const {
    pollfd wanted{socket_.get(), POLLIN, 0};
    if (send(socket_.get(), &value, sizeof value, MSG_NOSIGNAL) < 0) return false;
    if (poll(&wanted, 1, kLongestEpisode / 1ms) == 0) throw Error(ETIMEDOUT, "the peer is stuck");
    return recv(socket_.get(), &value, sizeof value, 0) == sizeof value;
  }

  bool peer_is_gone() const {
    pollfd wanted{socket_.get(), POLLRDHUP, 0};
    return poll(&wanted, 1, 0) > 0;
  }

  void finish(std::deque<LaneFlow>& flows) {
    const Instant end = std::chrono::steady_clock::now() + kLongestEpisode;
    while (!std::ranges::all_of(flows, &LaneFlow::is_done) && !peer_is_gone()) {
      for (LaneFlow& flow : flows) {
        if (const auto status = flow.poll(totals_); status != IBV_WC_SUCCESS && !peer_is_gone())
          throw Error(EIO, "a request failed: {}", ibv_wc_status_str(status));
      }
      if (std::chrono::steady_clock::now() > end) throw Error(ETIMEDOUT, "a QP is stuck");
      std::this_thread::yield();
    }
  }

  const SoakDevice& device_;
  const UniqueFd& socket_;
  Totals& totals_;
};

}  // namespace

void run_lane(const SoakDevice& device, const UniqueFd& socket, uint64_t seed, Totals& totals) {
  try {
    Lane lane(device, socket, totals);
    for (Random random(seed); lane.play(random.next());) continue;
  } catch (const std::exception& error) {
    fmt::print(stderr, "soak: FAILED on lane {}: {}\n", seed, error.what());
    _exit(1);
  }
}

}  // namespace mrc::soak
