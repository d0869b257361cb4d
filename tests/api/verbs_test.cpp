// The same objects through the plain verbs calls.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <thread>
#include <utility>
#include <vector>

#include "api/fixture.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

// A QP connected to itself.
struct Loop : OpenDevice {
  Loop()
      : cq(own(ibv_create_cq(verbs.get(), 16, nullptr, nullptr, 0), ibv_destroy_cq)),
        qp(own(make_qp(), ibv_destroy_qp)) {
    for (const auto& [state, mask] :
         std::vector<std::pair<ibv_qp_state, int>>{{IBV_QPS_INIT, IBV_QP_STATE},
                                                   {IBV_QPS_RTR, kRtrMask},
                                                   {IBV_QPS_RTS, IBV_QP_STATE | IBV_QP_SQ_PSN}}) {
      ibv_qp_attr attr = attributes(state, qp->qp_num);
      REQUIRE(ibv_modify_qp(qp.get(), &attr, mask) == 0);
    }
  }

  ibv_qp* make_qp() {
    ibv_qp_init_attr init{nullptr, cq.get(), cq.get(), nullptr, {4, 4, 1, 1, 0}, IBV_QPT_RC, 0};
    return ibv_create_qp(pd.get(), &init);
  }
  int post(ibv_send_wr request) const {
    ibv_send_wr* refused = nullptr;
    return ibv_post_send(qp.get(), &request, &refused);
  }
  bool succeeds() const {
    ibv_wc completion{};
    return eventually([&] { return ibv_poll_cq(cq.get(), 1, &completion) == 1; }) &&
           completion.status == IBV_WC_SUCCESS;
  }

  Owned<ibv_cq> cq;
  Owned<ibv_qp> qp;
};

}  // namespace

TEST_CASE("on a plain QP an immediate waits for its receive") {
  Loop loop;
  REQUIRE(loop.post(loop.write(10000, IBV_WR_RDMA_WRITE_WITH_IMM)) == 0);
  ibv_wc completion{};
  for (int i = 0; i < 1000; ++i) REQUIRE(ibv_poll_cq(loop.cq.get(), 1, &completion) == 0);
  ibv_recv_wr receive{};
  ibv_recv_wr* refused = nullptr;
  REQUIRE(ibv_post_recv(loop.qp.get(), &receive, &refused) == 0);
  CHECK((loop.succeeds() && loop.succeeds() && loop.arrived(10000)));
}

TEST_CASE("threads post, poll and register at the same time") {
  std::array<Loop, 3> loops;
  std::atomic<int> failures = 0;
  std::vector<std::thread> threads;
  threads.reserve(loops.size());
  for (Loop& loop : loops) {
    threads.emplace_back([&failures, own_loop = &loop] {
      Loop& mine = *own_loop;
      for (uint32_t length = 1; length < 100000; length += 499) {
        ibv_mr* extra = ibv_reg_mr(mine.pd.get(), mine.memory.data(), length, 0);
        const bool worked =
            mine.post(mine.write(length)) == 0 && mine.succeeds() && mine.arrived(length);
        if (ibv_dereg_mr(extra) != 0 || !worked) ++failures;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(failures == 0);
}

TEST_CASE("a forked child is refused, and does the parent no harm") {
  Loop loop;
  REQUIRE(loop.post(loop.write(OpenDevice::kHalf)) == 0);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(loop.post(loop.write(8)) == EPERM ? 0 : 1);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  CHECK((loop.succeeds() && loop.arrived(OpenDevice::kHalf)));
}
