#include <array>
#include <fstream>
#include <string>

#include "api/controller.hpp"

using namespace mrc;
using namespace mrc::test;

TEST_CASE("the device tells a controller what it has left") {
  const Controller c;
  mrc_ctl_device_attr attr{};
  REQUIRE(
      c.evs(
          1,
          {.profile_state = Controller::kOffline, .ev_mode = MRC_CTL_EV_MODE_AUTO, .ev_count = 24},
          Controller::kShape) == 0);
  REQUIRE(mrc_ctl_query_device(c.verbs.get(), &attr) == 0);
  CHECK(attr.phy_port_mask == 0b11110);
  CHECK(attr.ev.ev_free_count == attr.ev.ev_max_count - 24);
  CHECK(std::string(attr.cc.algorithms[0]) == "uet-1.0-nscc");
  CHECK(attr.cc.algorithms[1] == nullptr);

  ibv_device other{.name = "other0"};
  ibv_context foreign{&other};
  int supported = 1;
  CHECK(mrc_ctl_query_device_ex(&foreign, nullptr, &attr, &supported) == 0);
  CHECK(supported == 0);
  CHECK(mrc_ctl_query_device(&foreign, &attr) == -1);
}

TEST_CASE("the verbs port is down once every plane's port is disabled") {
  const Controller c;
  const auto verbs_state = [&] {
    ibv_port_attr port{};
    REQUIRE(ibv_query_port(c.verbs.get(), 1, &port) == 0);
    return port.state;
  };
  mrc_ctl_port_attr attr{MRC_CTL_PORT_ADMIN_DISABLED};
  for (const uint8_t port : {0, 5})
    CHECK(code_of(mrc_ctl_modify_port(c.context.get(), port, &attr, MRC_CTL_PORT_ADMIN_STATE)) ==
          EINVAL);
  for (uint8_t port = 1; port <= 4; ++port) {
    CHECK(verbs_state() == IBV_PORT_ACTIVE);
    REQUIRE(mrc_ctl_modify_port(c.context.get(), port, &attr, MRC_CTL_PORT_ADMIN_STATE) == 0);
  }
  CHECK(verbs_state() == IBV_PORT_DOWN);
  attr.port_admin_state = MRC_CTL_PORT_ADMIN_ENABLED;
  REQUIRE(mrc_ctl_modify_port(c.context.get(), 2, &attr, MRC_CTL_PORT_ADMIN_STATE) == 0);
  CHECK(verbs_state() == IBV_PORT_ACTIVE);
  CHECK(mrc_ctl_query_port(c.context.get(), 3, &attr, MRC_CTL_PORT_ADMIN_STATE) == 0);
  CHECK(attr.port_admin_state == MRC_CTL_PORT_ADMIN_DISABLED);
  CHECK(mrc_ext_deny(c.context.get(), "P1", 1) == 0);
  CHECK(code_of(mrc_ext_deny(c.context.get(), "p4", 1)) == EINVAL);
}

TEST_CASE("a batch of endpoint operations gives the answers that came") {
  const Controller c;
  std::array<mrc_ctl_ep_req, 2> requests{};
  for (uint8_t i = 0; i < 2; ++i) {
    const ibv_gid own = c.attributes(IBV_QPS_RTR, 0).ah_attr.grh.dgid;
    requests[i] = {static_cast<uint16_t>(70 + i), own, own, MRC_CTL_EV_FMT_MODE_UDP,
                   ev_on(1, 50'000 + i)};
  }
  std::array<mrc_ctl_ep_rsp, 2> responses{};
  int answered = 0;
  const auto send = [&](mrc_ctl_ep_op_type op, uint32_t nanoseconds = 4'000'000'000) {
    return code_of(mrc_ctl_ep_batch_send_wait(c.context.get(), 0, op, requests.data(), 2,
                                              nanoseconds, responses.data(), &answered));
  };
  CHECK(send(MRC_CTL_EP_OP_EV_PROBE) == 0);
  CHECK(answered == 2);
  CHECK(responses[0].req_id == 70);
  CHECK(responses[1].req_id == 71);
  CHECK(responses[1].rtt > 0);

  requests[0].dgid.raw[15] = 99;
  CHECK(send(MRC_CTL_EP_OP_EV_PROBE, 200'000'000) == ETIMEDOUT);
  CHECK(answered == 1);
  CHECK(responses[0].req_id == 71);
  requests[0].req_ev.port = 5;
  CHECK(send(MRC_CTL_EP_OP_EV_PROBE) == EINVAL);
  requests[0] = requests[1];
  CHECK(send(MRC_CTL_EP_OP_PORT_STATUS_UPDATE) == EINVAL);
}

TEST_CASE("EV events have a CQ of their own") {
  const Controller c;
  const auto events =
      own(mrc_ctl_create_ev_event_cq(c.context.get(), 4, nullptr, nullptr, 0), mrc_destroy_cq);
  mrc_ctl_ev_event event{};
  CHECK(mrc_ctl_poll_ev_event(events.get(), 1, &event) == 0);
  CHECK(mrc_ctl_poll_ev_event(c.cq.get(), 1, &event) == -EINVAL);
  mrc_qp_init_attr init{nullptr, events.get(), events.get(), {4, 4, 1, 1, 0}, 0, c.pd.get(), 0, {}};
  CHECK(mrc_create_qp(c.context.get(), &init) == nullptr);
  CHECK(errno == EINVAL);
}
