// Each allocation of each call fails once. The sanitizers' build finds what leaks.
#include <functional>

#include "api/mrc_pair.hpp"
#include "support/allocations.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

// `call` returns 0 or an errno value. It is made until it no longer meets the failure.
int64_t fail_each_allocation(const std::function<int()>& call) {
  for (int64_t spared = 0;; ++spared) {
    static int64_t left = 0;
    left = spared;
    allocation_judge() = [] { return left-- == 0; };
    const int code = call();
    allocation_judge() = nullptr;
    const bool has_failed = left < 0;
    CAPTURE(spared);
    REQUIRE(code == (has_failed && code != 0 ? ENOMEM : 0));
    if (code == 0) return spared;
  }
}

template <typename T>
void make_despite_failures(Owned<T>& place, const std::function<T*()>& make) {
  const int64_t failures = fail_each_allocation([&] {
    T* made = make();
    if (made == nullptr) return errno;
    place.reset(made);
    return 0;
  });
  CHECK(failures > 0);
}

}  // namespace

TEST_CASE("a call that finds no memory fails with ENOMEM, and can be made again") {
  MrcPair p;
  Owned<ibv_context> verbs{nullptr, ibv_close_device};
  make_despite_failures<ibv_context>(verbs, [&] { return ibv_open_device(p.verbs->device); });
  Owned<ibv_pd> pd{nullptr, ibv_dealloc_pd};
  make_despite_failures<ibv_pd>(pd, [&] { return ibv_alloc_pd(verbs.get()); });
  Owned<ibv_cq> cq{nullptr, ibv_destroy_cq};
  make_despite_failures<ibv_cq>(cq,
                                [&] { return ibv_create_cq(verbs.get(), 8, nullptr, nullptr, 0); });
  Owned<ibv_qp> plain{nullptr, ibv_destroy_qp};
  make_despite_failures<ibv_qp>(plain, [&] {
    ibv_qp_init_attr init{nullptr, cq.get(), cq.get(), nullptr, {4, 4, 1, 1, 64}, IBV_QPT_RC};
    return ibv_create_qp(pd.get(), &init);
  });

  make_despite_failures<ibv_mr>(p.mr, [&] {
    return ibv_reg_mr(p.pd.get(), p.memory.data(), p.memory.size(), MrcPair::kAccess);
  });
  make_despite_failures<mrc_qp>(p.a, [&] {
    mrc_qp_init_attr init = p.init();
    return mrc_create_qp(p.context.get(), &init);
  });
  uint32_t qpn = 0;
  REQUIRE(mrc_get_qpn(p.a.get(), &qpn) == 0);
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    ibv_qp_attr attr = p.attributes(state, qpn);
    const int mask = state == IBV_QPS_RTR
                         ? MrcPair::kRtrMask
                         : IBV_QP_STATE | (state == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0);
    fail_each_allocation([&] { return mrc_modify_qp(p.a.get(), &attr, mask, nullptr, 0); });
  }
  ibv_send_wr write = p.write(100'000);
  ibv_send_wr* refused = nullptr;
  fail_each_allocation([&] { return mrc_post_send(p.a.get(), &write, &refused); });
  CHECK(p.next_completion().status == IBV_WC_SUCCESS);
  CHECK(p.arrived(100'000));
}
