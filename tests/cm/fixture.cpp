#include "cm/fixture.hpp"

#include <poll.h>
#include <rdma/rdma_verbs.h>

#include "support/catch.hpp"

namespace mrc::test {

sockaddr_in loopback(uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}}; }

bool is_readable(int fd, int milliseconds) {
  pollfd watched{fd, POLLIN, 0};
  return poll(&watched, 1, milliseconds) == 1;
}

void DestroyId::operator()(rdma_cm_id* id) const {
  if (id->qp != nullptr) rdma_destroy_qp(id);
  rdma_destroy_id(id);
}

CmChannel::CmChannel() : channel_(rdma_create_event_channel()) { REQUIRE(channel_ != nullptr); }

CmEvent CmChannel::expect(rdma_cm_event_type type) const {
  REQUIRE(is_readable(channel_->fd, 60'000));
  rdma_cm_event* event = nullptr;
  REQUIRE(rdma_get_cm_event(channel_, &event) == 0);
  CmEvent copy{event->id, event->status, event->param.conn, {}};
  if (const auto* data = static_cast<const char*>(copy.parameters.private_data))
    copy.private_data.assign(data, copy.parameters.private_data_len);
  const std::string found = rdma_event_str(event->event);
  rdma_ack_cm_event(event);
  REQUIRE(found == rdma_event_str(type));
  return copy;
}

CmId CmChannel::create() const {
  rdma_cm_id* id = nullptr;
  REQUIRE(rdma_create_id(channel_, &id, nullptr, RDMA_PS_TCP) == 0);
  return CmId(id);
}

CmId CmChannel::listen(int backlog) const {
  CmId id = create();
  sockaddr_in address = loopback(0);
  REQUIRE(rdma_bind_addr(id.get(), generic(address)) == 0);
  REQUIRE(rdma_listen(id.get(), backlog) == 0);
  return id;
}

CmId CmChannel::resolve(uint16_t port) const {
  CmId id = create();
  sockaddr_in address = loopback(port);
  REQUIRE(rdma_resolve_addr(id.get(), nullptr, generic(address), 1000) == 0);
  expect(RDMA_CM_EVENT_ADDR_RESOLVED);
  REQUIRE(rdma_resolve_route(id.get(), 1000) == 0);
  expect(RDMA_CM_EVENT_ROUTE_RESOLVED);
  return id;
}

void add_qp(const CmId& id) {
  ibv_qp_init_attr init{.cap = {4, 4, 1, 1, 64}, .qp_type = IBV_QPT_RC, .sq_sig_all = 1};
  REQUIRE(rdma_create_qp(id.get(), nullptr, &init) == 0);
}

UniqueFd stranger_at(uint16_t port) {
  UniqueFd made(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address = loopback(port + kPortOffset);
  REQUIRE(connect(made.get(), generic(address), sizeof address) == 0);
  return made;
}

}  // namespace mrc::test
