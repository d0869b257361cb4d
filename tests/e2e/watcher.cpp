// A verbs program in the style that RC allows: one process writes, and another watches memory for
// a message's last byte or a later flag, making no calls, and then trusts all that came before.
//
// usage: watcher SEED ROUNDS [unordered]
// Exits 0 if no byte was ever stale, and 3 if one was. `unordered` makes the watching QP an MRC
// one.
#include <fmt/format.h>
#include <mrc.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <string>
#include <vector>

#include "base/random.hpp"

// It links with libibverbs alone. These are there when libmrc is preloaded.
#pragma weak mrc_create_context
#pragma weak mrc_create_cq
#pragma weak mrc_create_qp
#pragma weak mrc_get_qpn
#pragma weak mrc_modify_qp

namespace {

constexpr int kStale = 3;
constexpr uint32_t kLongest = 40000;
constexpr uint32_t kFlag = kLongest;  // where the flag lies
constexpr uint32_t kDecoy = kLongest + 8;
constexpr uint8_t kDecoyByte = 0xFF;

void require(bool holds, const char* what) {
  if (holds) return;
  fmt::print(stderr, "watcher: cannot {}\n", what);
  std::exit(1);
}

struct Round {
  explicit Round(mrc::Random& random)
      : length(1 + random.below(kLongest)),
        cut(random.below(length)),
        flag_size(4 * random.below(3)),
        overwrites(flag_size > 0 && random.chance(0.5)),
        salt(random.below(250)) {}
  uint8_t byte(size_t offset) const { return static_cast<uint8_t>(1 + (offset + salt) % 250); }

  uint32_t length;
  uint32_t cut;        // the bytes come as two messages
  uint32_t flag_size;  // 0: the last byte is watched
  bool overwrites;     // other bytes are written there first
  uint32_t salt;
};

struct QpCard {
  ibv_gid gid;
  uint64_t address;
  uint32_t qpn;
  uint32_t key;
};

class WatcherEnd {
 public:
  WatcherEnd(int socket, bool unordered) : socket_(socket) {
    ibv_device** device = ibv_get_device_list(nullptr);
    while (device != nullptr && *device != nullptr && std::string((*device)->name) != "mrc0")
      ++device;
    require(device != nullptr && *device != nullptr, "find mrc0");
    ibv_context* context = ibv_open_device(*device);
    require(context != nullptr, "open mrc0");
    ibv_pd* pd = ibv_alloc_pd(context);
    require(pd != nullptr, "allocate a PD");
    mr_ = ibv_reg_mr(pd, memory_.data(), memory_.size(),
                     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
    cq_ = ibv_create_cq(context, 8, nullptr, nullptr, 0);
    ibv_qp_init_attr init{nullptr, cq_, cq_, nullptr, {8, 1, 1, 1, 0}, IBV_QPT_RC, 0};
    qp_ = ibv_create_qp(pd, &init);
    require(mr_ != nullptr && qp_ != nullptr, "make a QP");
    QpCard card{{}, reinterpret_cast<uintptr_t>(memory_.data()), qp_->qp_num, mr_->rkey};
    ibv_query_gid(context, 1, 0, &card.gid);
    if (unordered) {
      mrc_context* mrc = mrc_create_context(context, nullptr);
      mrc_cq* cq = mrc_create_cq(mrc, 1, nullptr, nullptr, 0);
      mrc_qp_init_attr mrc_init{nullptr, cq, cq, init.cap, 0, pd};
      mrc_qp_ = mrc_create_qp(mrc, &mrc_init);
      mrc_get_qpn(mrc_qp_, &card.qpn);
    }
    peer_ = exchange(card);
    connect();
  }

  void write(const Round& round) {
    for (uint32_t i = 0; i < round.length; ++i) memory_[i] = round.byte(i);
    std::fill(memory_.begin() + kFlag, memory_.end(), kDecoyByte);
    exchange('r');
    int posted = 0;
    if (round.overwrites) posted += post(kDecoy, 0, round.length);
    posted += post(0, 0, round.cut) + post(round.cut, round.cut, round.length - round.cut);
    if (round.flag_size > 0) posted += post(kFlag, kFlag, round.flag_size);
    for (ibv_wc done{}; posted > 0; posted -= ibv_poll_cq(cq_, 1, &done)) {
      require(done.status == IBV_WC_SUCCESS, "complete a write");
    }
    exchange('c');
  }

  bool watch(const Round& round) {
    std::fill(memory_.begin(), memory_.end(), 0);
    exchange('r');
    const size_t watched = round.flag_size > 0 ? kFlag + round.flag_size - 1 : round.length - 1;
    while (std::atomic_ref(memory_[watched]).load(std::memory_order_acquire) == 0) continue;
    const bool fresh = holds(round);
    exchange('c');
    return fresh && holds(round);  // nothing that came late has changed it
  }

 private:
  template <typename Message>
  Message exchange(Message message) const {
    require(send(socket_, &message, sizeof message, MSG_NOSIGNAL) > 0 &&
                recv(socket_, &message, sizeof message, MSG_WAITALL) > 0,
            "reach the other end");
    return message;
  }

  void connect() {
    ibv_qp_attr attr{};
    attr.path_mtu = IBV_MTU_1024;
    attr.dest_qp_num = peer_.qpn;
    attr.ah_attr.is_global = 1;
    attr.ah_attr.grh.dgid = peer_.gid;
    const auto move_to = [&](ibv_qp_state state, int mask) {
      attr.qp_state = state;
      require((mrc_qp_ != nullptr ? mrc_modify_qp(mrc_qp_, &attr, IBV_QP_STATE | mask, nullptr, 0)
                                  : ibv_modify_qp(qp_, &attr, IBV_QP_STATE | mask)) == 0,
              "connect");
    };
    move_to(IBV_QPS_INIT, 0);
    move_to(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN);
    move_to(IBV_QPS_RTS, IBV_QP_SQ_PSN);
  }

  int post(uint32_t from, uint32_t to, uint32_t length) {
    ibv_sge piece{reinterpret_cast<uintptr_t>(&memory_[from]), length, mr_->lkey};
    ibv_send_wr request{0, nullptr, &piece, 1, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED};
    request.wr.rdma = {peer_.address + to, peer_.key};
    ibv_send_wr* refused = nullptr;
    require(ibv_post_send(qp_, &request, &refused) == 0, "post");
    return 1;
  }

  bool holds(const Round& round) const {
    for (uint32_t i = 0; i < round.length; ++i) {
      if (memory_[i] != round.byte(i)) return false;
    }
    return true;
  }

  int socket_;
  std::vector<uint8_t> memory_ = std::vector<uint8_t>(kDecoy + kLongest);
  ibv_mr* mr_;
  ibv_cq* cq_;
  ibv_qp* qp_;
  mrc_qp* mrc_qp_ = nullptr;
  QpCard peer_{};
};

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  std::array<int, 2> sockets{};
  require(argc >= 3 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()) == 0, "start");
  // As many programs do, it looks at the device before it forks.
  ibv_device** devices = ibv_get_device_list(nullptr);
  if (devices != nullptr && *devices != nullptr) ibv_close_device(ibv_open_device(devices[0]));
  const pid_t writer = fork();
  // Each round has its own deadline, in seconds, so that a busy host does not fail a long run.
  constexpr unsigned kLongestRound = 60;
  alarm(kLongestRound);
  close(sockets[writer == 0 ? 1 : 0]);
  WatcherEnd end(sockets[writer == 0 ? 0 : 1], writer != 0 && argc > 3);

  mrc::Random random(std::stoull(argv[1]));
  int stale = 0;
  for (int number = std::stoi(argv[2]); number > 0; --number) {
    alarm(kLongestRound);
    const Round round(random);
    if (writer != 0) {
      stale += end.watch(round) ? 0 : 1;
      continue;
    }
    end.write(round);
    if (number % 100 == 0) require(std::system("true") == 0, "run a command");
  }
  if (writer == 0) return 0;
  int status = -1;
  require(waitpid(writer, &status, 0) == writer && status == 0, "end the writer");
  fmt::print("{} rounds with a stale byte\n", stale);
  return stale == 0 ? 0 : kStale;
}
