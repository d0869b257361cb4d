#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <utility>
#include <vector>

#include "api/mrc_pair.hpp"

using namespace mrc;
using namespace mrc::test;

TEST_CASE("the device describes itself through both APIs") {
  const TestDevice d;
  mrc_device_attr attr{};
  int supported = 0;
  REQUIRE(mrc_query_device_ex(d.verbs.get(), nullptr, &attr, &supported) == 0);
  CHECK(supported != 0);
  CHECK(attr.mpr_attr.max_mpr >= 32);
  CHECK(attr.wimm_attr.max_wimm_dest >= 32);
  ibv_context foreign{};
  CHECK(mrc_query_device(&foreign, &attr, &supported) == 0);
  CHECK(supported == 0);
  std::array<uint32_t, 4> versions{};
  mrc_query_version(&versions[0], &versions[1], &versions[2], &versions[3]);
  CHECK(versions == std::array<uint32_t, 4>{0x01000001, 0, 0x01000000, 0});
  mrc_context_attr newer{MRC_API_VER(2, 0, 0), 0};
  CHECK(mrc_create_context(d.verbs.get(), &newer) == nullptr);
  CHECK(errno == EINVAL);

  ibv_port_attr port{};
  REQUIRE(ibv_query_port(d.verbs.get(), 1, &port) == 0);
  CHECK(port.state == IBV_PORT_ACTIVE);
  CHECK(port.active_mtu == IBV_MTU_4096);
  CHECK(port.gid_tbl_len == 4);
  CHECK(ibv_query_port(d.verbs.get(), 2, &port) == EINVAL);
  ibv_gid gid{};
  for (int index = 0; index < 4; ++index) {
    CHECK(ibv_query_gid(d.verbs.get(), 1, index, &gid) == 0);
    CHECK(gid.raw[0] == 0xFD);
  }
  CHECK(ibv_query_gid(d.verbs.get(), 1, 4, &gid) == -1);
}

TEST_CASE("memory that the device could not touch is refused at registration") {
  const TestDevice d;
  void* page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(ibv_reg_mr(d.pd.get(), page, 4096, IBV_ACCESS_LOCAL_WRITE) == nullptr);
  CHECK(errno == EFAULT);
  CHECK(ibv_reg_mr(d.pd.get(), page, 4096, IBV_ACCESS_REMOTE_WRITE) == nullptr);
  CHECK(errno == EINVAL);
  own(ibv_reg_mr(d.pd.get(), page, 4096, 0), ibv_dereg_mr);
  munmap(page, 4096);
  CHECK(ibv_reg_mr(d.pd.get(), page, 4096, 0) == nullptr);
  CHECK(errno == EFAULT);
  CHECK(mentions(mrc_ext_last_error(), "not all readable"));
}

TEST_CASE("data and then an empty immediate, as collective libraries send them") {
  MrcPair p;
  p.post_receive();
  ibv_send_wr data = p.write(TestDevice::kHalf);
  data.send_flags = 0;
  p.post(data);
  ibv_send_wr signal = p.write(0, IBV_WR_RDMA_WRITE_WITH_IMM);
  signal.imm_data = 42;
  p.post(signal);
  const ibv_wc received = p.next_completion();
  CHECK(received.opcode == IBV_WC_RECV_RDMA_WITH_IMM);
  CHECK(received.imm_data == 42);
  CHECK(p.arrived(TestDevice::kHalf));
  CHECK(p.next_completion().status == IBV_WC_SUCCESS);
}

TEST_CASE("a list is posted up to the request that does not fit") {
  MrcPair p;
  std::vector<ibv_send_wr> list(6, p.write(8));
  for (size_t i = 0; i + 1 < list.size(); ++i) list[i].next = &list[i + 1];
  ibv_send_wr* refused = nullptr;
  CHECK(mrc_post_send(p.a.get(), list.data(), &refused) == ENOMEM);
  CHECK(refused == &list[4]);
  for (int i = 0; i < 4; ++i) CHECK(p.next_completion().status == IBV_WC_SUCCESS);
  CHECK(mrc_post_send(p.a.get(), refused, &refused) == 0);
}

TEST_CASE("a sleeping program is woken once per arming, and only if solicited when it asks so") {
  MrcPair p;
  int fd = -1;
  REQUIRE(mrc_get_comp_channel_fd(p.channel.get(), &fd) == 0);
  REQUIRE(fcntl(fd, F_SETFL, O_NONBLOCK) == 0);
  REQUIRE(mrc_req_notify_cq(p.cq.get(), 1) == 0);
  p.post(p.write(8));
  p.next_completion();
  mrc_cq* cq = nullptr;
  void* user = nullptr;
  CHECK(mrc_get_cq_event(p.channel.get(), &cq, &user) == -1);
  CHECK(errno == EAGAIN);

  p.post_receive();
  ibv_send_wr solicited = p.write(TestDevice::kHalf, IBV_WR_RDMA_WRITE_WITH_IMM);
  solicited.send_flags |= IBV_SEND_SOLICITED;
  p.post(solicited);
  REQUIRE(readable(fd, 20s));
  REQUIRE(mrc_get_cq_event(p.channel.get(), &cq, &user) == 0);
  mrc_ack_cq_events(cq, 1);
  CHECK(cq == p.cq.get());
  CHECK(user == &p);
  CHECK_FALSE(readable(fd));
}

TEST_CASE("a refused write shows as a completion at one QP and an event at the other") {
  MrcPair p;
  ibv_send_wr write = p.write(8);
  ++write.wr.rdma.rkey;
  p.post(write);
  CHECK(p.next_completion().status == IBV_WC_REM_ACCESS_ERR);
  const mrc_async_event event = p.next_event();
  CHECK(event.event_type == IBV_EVENT_QP_ACCESS_ERR);
  CHECK(event.element.qp == p.b.get());
  ibv_qp_attr attr{};
  CHECK(mrc_query_qp(p.a.get(), &attr, IBV_QP_STATE, nullptr, 0, nullptr) == 0);
  CHECK(attr.qp_state == IBV_QPS_ERR);
}

TEST_CASE("a CQ that overruns says so, after giving up what it holds") {
  MrcPair p(1);
  p.post(p.write(8));
  p.post(p.write(8));
  const mrc_async_event event = p.next_event();
  CHECK(event.event_type == IBV_EVENT_CQ_ERR);
  CHECK(event.element.cq == p.cq.get());
  ibv_wc completion = p.next_completion();
  CHECK(mrc_poll_cq(p.cq.get(), 1, &completion) == -EOVERFLOW);
}

TEST_CASE("hints and MRC attributes are kept, and what is in use cannot be destroyed") {
  MrcPair p;
  mrc_qp_hint_init_attr wanted{{2, 3, 4, {}}};
  const auto hint = own(mrc_create_qp_hint(p.context.get(), &wanted), mrc_destroy_qp_hint);
  mrc_qp_hint_attr change{9, 9, 9, {}};
  REQUIRE(mrc_modify_qp_hint(hint.get(), &change, MRC_QP_HINT_NUM_SEND_PEERS) == 0);
  REQUIRE(mrc_query_qp_hint(hint.get(), &change, -1) == 0);
  CHECK(change.num_qps_per_peer == 2);
  CHECK(change.num_send_peers == 9);

  const auto qp = p.make_qp();
  ibv_qp_attr verbs = p.attributes(IBV_QPS_INIT, 0);
  mrc_qp_attr attr{};
  attr.qp_hint = hint.get();
  attr.timeout = 20;
  CHECK(mrc_modify_qp(qp.get(), &verbs, IBV_QP_STATE, nullptr, MRC_QP_HINT) == EINVAL);
  REQUIRE(mrc_modify_qp(qp.get(), &verbs, IBV_QP_STATE, &attr, MRC_QP_HINT | MRC_QP_TIMEOUT) == 0);
  mrc_qp_init_attr init{};
  REQUIRE(mrc_query_qp(qp.get(), nullptr, 0, &(attr = {}), -1, &init) == 0);
  CHECK(attr.qp_hint == hint.get());
  CHECK(attr.timeout == 20);
  CHECK(attr.mpr.mpr == 32);
  CHECK(attr.wimm.max_wimm == 32);
  CHECK(init.send_cq == p.cq.get());
  CHECK(init.pd == p.pd.get());
  CHECK(init.qp_context == &p);

  CHECK(mrc_destroy_qp_hint(hint.get()) == -1);
  CHECK(errno == EBUSY);
  CHECK(mrc_destroy_cq(p.cq.get()) == EBUSY);
  CHECK(mrc_destroy_comp_channel(p.channel.get()) == EBUSY);
  CHECK(ibv_dealloc_pd(p.pd.get()) == EBUSY);
  CHECK(mrc_destroy_context(p.context.get()) == -1);
  CHECK(errno == EBUSY);
}

TEST_CASE("bad arguments are refused by name") {
  MrcPair p;
  mrc_qp_init_attr init = p.init();
  init.cap.max_send_sge = 1000;
  CHECK(mrc_create_qp(p.context.get(), &init) == nullptr);
  CHECK(mentions(mrc_ext_last_error(), "max_send_sge is 1000"));
  init = p.init();
  init.send_ops_flags = IBV_QP_EX_WITH_SEND;
  CHECK(mrc_create_qp(p.context.get(), &init) == nullptr);
  CHECK(errno == EOPNOTSUPP);
  CHECK(mentions(mrc_ext_last_error(), "send_ops_flags asks for SEND, but"));
  init = {};
  CHECK(mrc_create_qp(p.context.get(), &init) == nullptr);
  CHECK(errno == EINVAL);
  CHECK(mrc_create_cq(p.context.get(), 0, nullptr, nullptr, 0) == nullptr);
  CHECK(errno == EINVAL);
  CHECK(mrc_poll_cq(nullptr, 1, nullptr) == -EINVAL);
  CHECK(mrc_post_send(nullptr, nullptr, nullptr) == EINVAL);
  CHECK(mrc_destroy_qp(nullptr) == EINVAL);
}

TEST_CASE("a burst of probes is refused if it is empty or names no other node") {
  MrcPair p;
  mrc_ext_probe probe{};
  REQUIRE(ibv_query_gid(p.verbs.get(), 1, 0, &probe.peer) == 0);
  CHECK(mrc_ext_probe_burst(p.verbs.get(), &probe, 0, 1) == -1);
  CHECK(mentions(mrc_ext_last_error(), "count is 0"));
  CHECK(mrc_ext_probe_burst(p.verbs.get(), &probe, 1, 1) == -1);
  CHECK(mentions(mrc_ext_last_error(), "own address"));
  probe.plane = 8;
  CHECK(mrc_ext_probe_burst(p.verbs.get(), &probe, 1, 1) == -1);
  CHECK(mentions(mrc_ext_last_error(), "plane is 8"));
}
