// rdma_cm as programs use it.
#include <fcntl.h>
#include <rdma/rdma_verbs.h>
#include <sys/wait.h>

#include <array>
#include <thread>
#include <vector>

#include "cm/fixture.hpp"
#include "support/catch.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

std::string padded(std::string text, size_t size) {
  text.resize(size);
  return text;
}

ibv_qp_attr attributes_of(const CmId& id) {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr init{};
  REQUIRE(ibv_query_qp(id->qp, &attributes, ~0, &init) == 0);
  return attributes;
}

struct Pending {
  Pending() {
    add_qp(active);
    rdma_conn_param request{"hello", 5, 2, 3, 1, 15, 4};
    REQUIRE(rdma_connect(active.get(), &request) == 0);
    requested = server.expect(RDMA_CM_EVENT_CONNECT_REQUEST);
    passive.reset(requested.id);
  }

  CmEvent establish() const {
    add_qp(passive);
    rdma_conn_param reply{"welcome", 7, 3, 1, 1, 0, 6};
    REQUIRE(rdma_accept(passive.get(), &reply) == 0);
    CmEvent established = client.expect(RDMA_CM_EVENT_ESTABLISHED);
    server.expect(RDMA_CM_EVENT_ESTABLISHED);
    return established;
  }

  CmChannel server;
  CmChannel client;
  CmId listener = server.listen();
  CmId active = client.resolve(port_of(listener));
  CmId passive;
  CmEvent requested{};
};

}  // namespace

TEST_CASE("the two ends learn each other's private data, depths and addresses") {
  const Pending c;
  CHECK(c.requested.private_data == padded("hello", 56));
  CHECK(c.requested.parameters.responder_resources == 3);
  CHECK(c.requested.parameters.initiator_depth == 2);
  CHECK(c.requested.parameters.qp_num == c.active->qp->qp_num);
  CHECK(rdma_get_dst_port(c.passive.get()) == rdma_get_src_port(c.active.get()));
  CHECK(port_of(c.passive) == port_of(c.listener));
  CHECK(c.establish().private_data == padded("welcome", 196));

  const ibv_qp_attr active = attributes_of(c.active);
  const ibv_qp_attr passive = attributes_of(c.passive);
  CHECK(std::array{active.max_rd_atomic, active.max_dest_rd_atomic, active.retry_cnt,
                   active.rnr_retry} == std::array<uint8_t, 4>{3, 1, 7, 6});
  CHECK(std::array{passive.max_rd_atomic, passive.max_dest_rd_atomic, passive.retry_cnt,
                   passive.rnr_retry} == std::array<uint8_t, 4>{1, 3, 7, 4});
  CHECK(active.sq_psn == passive.rq_psn);
  CHECK(active.path_mtu == IBV_MTU_4096);
  CHECK_FALSE(c.client.has_event());
}

TEST_CASE("data crosses, and either end's disconnect reaches both") {
  const Pending c;
  c.establish();
  std::array<char, 8> received{};
  ibv_mr* region = rdma_reg_msgs(c.active.get(), received.data(), received.size());
  REQUIRE(rdma_post_recv(c.active.get(), nullptr, received.data(), received.size(), region) == 0);
  std::string text = "crossed";
  REQUIRE(rdma_post_send(c.passive.get(), nullptr, text.data(), 8, nullptr, IBV_SEND_INLINE) == 0);
  ibv_wc completion{};
  REQUIRE(rdma_get_recv_comp(c.active.get(), &completion) == 1);
  CHECK(received.data() == text);
  rdma_dereg_mr(region);

  CHECK(rdma_disconnect(GENERATE(true, false) ? c.active.get() : c.passive.get()) == 0);
  c.client.expect(RDMA_CM_EVENT_DISCONNECTED);
  c.server.expect(RDMA_CM_EVENT_DISCONNECTED);
  CHECK(rdma_disconnect(c.active.get()) == 0);
}

TEST_CASE("a refusal says whether a program refused, or nobody listens") {
  Pending c;
  const std::string long_text(149, 'x');
  CHECK(rdma_reject(c.passive.get(), long_text.data(), long_text.size()) == -1);
  REQUIRE(rdma_reject(c.passive.get(), "busy", 4) == 0);
  const CmEvent refusal = c.client.expect(RDMA_CM_EVENT_REJECTED);
  CHECK(refusal.status == 28);
  CHECK(refusal.private_data == padded("busy", 148));

  // The bound id keeps the port from anyone else.
  const CmId bound = c.server.create();
  sockaddr_in address = loopback(0);
  REQUIRE(rdma_bind_addr(bound.get(), generic(address)) == 0);
  const CmId late = c.client.resolve(port_of(bound));
  rdma_conn_param request{long_text.data(), 57};
  CHECK(rdma_connect(late.get(), &request) == -1);
  CHECK(errno == EINVAL);
  request.private_data_len = 56;
  REQUIRE(rdma_connect(late.get(), &request) == 0);
  CHECK(c.client.expect(RDMA_CM_EVENT_REJECTED).status == 8);
}

TEST_CASE("a request reaches a server that listens a moment late") {
  const CmChannel server;
  const CmChannel client;
  const CmId bound = server.create();
  sockaddr_in address = loopback(0);
  REQUIRE(rdma_bind_addr(bound.get(), generic(address)) == 0);
  const CmId early = client.resolve(port_of(bound));
  rdma_conn_param request{};
  REQUIRE(rdma_connect(early.get(), &request) == 0);
  REQUIRE(rdma_listen(bound.get(), 1) == 0);
  const CmId passive(server.expect(RDMA_CM_EVENT_CONNECT_REQUEST).id);
}

TEST_CASE("an id that is destroyed ends its peer's attempt or connection") {
  Pending c;
  const bool is_established = GENERATE(false, true);
  if (is_established) c.establish();
  c.passive.reset();
  c.client.expect(is_established ? RDMA_CM_EVENT_DISCONNECTED : RDMA_CM_EVENT_REJECTED);
}

TEST_CASE("a channel is readable exactly while it has an event, and events follow their id") {
  const CmChannel first;
  const CmChannel second;
  fcntl(first.get()->fd, F_SETFL, O_NONBLOCK);
  CmId id = first.create();
  sockaddr_in address = loopback(9);
  REQUIRE(rdma_resolve_addr(id.get(), nullptr, generic(address), 1000) == 0);
  CHECK(first.has_event());
  REQUIRE(rdma_migrate_id(id.get(), second.get()) == 0);
  CHECK_FALSE(first.has_event());
  rdma_cm_event* event = nullptr;
  CHECK(rdma_get_cm_event(first.get(), &event) == -1);
  CHECK(errno == EAGAIN);
  second.expect(RDMA_CM_EVENT_ADDR_RESOLVED);
  REQUIRE(rdma_resolve_route(id.get(), 1000) == 0);
  CHECK(second.has_event());
  id.reset();
  CHECK_FALSE(second.has_event());
}

TEST_CASE("an RDMA port has one listener, and is free again at once") {
  Pending c;
  c.establish();
  sockaddr_in address = loopback(port_of(c.listener));
  const CmId second = c.server.create();
  CHECK(rdma_bind_addr(second.get(), generic(address)) == -1);
  CHECK(errno == EADDRINUSE);
  c.passive.reset();
  c.listener.reset();
  CHECK(rdma_bind_addr(second.get(), generic(address)) == 0);
  CHECK(rdma_listen(second.get(), 1) == 0);
}

TEST_CASE("requests beyond the backlog wait their turn, and end with their listener") {
  const CmChannel server;
  const CmChannel client;
  CmId listener = server.listen(2);
  std::vector<CmId> ids;
  ids.reserve(20);
  for (int i = 0; i < 20; ++i) ids.push_back(client.resolve(port_of(listener)));
  rdma_conn_param request{};
  for (const CmId& id : ids) REQUIRE(rdma_connect(id.get(), &request) == 0);
  for (int i = 0; i < 15; ++i) ids.emplace_back(server.expect(RDMA_CM_EVENT_CONNECT_REQUEST).id);
  listener.reset();
  for (int i = 0; i < 5; ++i) client.expect(RDMA_CM_EVENT_REJECTED);
  CHECK_FALSE(server.has_event());
}

TEST_CASE("a thread that waits for an event can be cancelled") {
  const CmChannel channel;
  std::thread waiter([&] {
    std::array<uint32_t, 128> event{};
    struct {
      uint32_t command = 12;
      uint16_t in = 8;
      uint16_t out = sizeof event;
      void* response;
    } const get_event{.response = event.data()};
    // librdmacm would leak its record of the event.
    while (write(channel.get()->fd, &get_event, sizeof get_event) < 0) continue;
  });
  pthread_cancel(waiter.native_handle());
  waiter.join();
  CHECK(channel.create() != nullptr);
}

TEST_CASE("a forked child neither uses nor holds its parent's connections") {
  Pending c;
  c.establish();
  std::array<int, 2> hold{};
  REQUIRE(pipe(hold.data()) == 0);
  const pid_t child = fork();
  if (child == 0) {
    close(hold[1]);
    const bool is_refused = rdma_notify(c.active.get(), IBV_EVENT_COMM_EST) != 0 && errno == EACCES;
    is_readable(hold[0], 60'000);
    _exit(is_refused ? 0 : 1);
  }
  c.passive.reset();
  c.client.expect(RDMA_CM_EVENT_DISCONNECTED);
  for (const int end : hold) close(end);
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

TEST_CASE("a file that takes the place of a channel gets its own writes") {
  const CmChannel channel;
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const UniqueFd reader(ends[0]);
  const UniqueFd writer(ends[1]);
  dup2(writer.get(), channel.get()->fd);
  CHECK(write(channel.get()->fd, "x", 1) == 1);
  CHECK(is_readable(reader.get(), 0));
}
