#include "api/cm/id.hpp"

#include <infiniband/verbs.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/log.hpp"
#include "runtime/secret.hpp"
#include "wire/psn.hpp"

namespace mrc::cm {
namespace {

using State = Id::State;

// A stranger has this long to send its request.
constexpr Duration kRequestWait = 5s;
// The peer's host and its library have this long to confirm a request.
constexpr Duration kReceiptWait = 30s;
// The peer's program has this long to answer. An MPI rank answers only when it next calls MPI.
constexpr Duration kAnswerWait = 15min;
// A server may name its port before it listens. A NIC's slower set-up hides that race, so a refused
// connection is tried again for a moment.
constexpr unsigned kMostRefusals = 10;
constexpr Duration kRefusalPause = 20ms;
constexpr Duration kTimewait = 4s;

void put_private_data(Message& message, std::span<const uint8_t> data) {
  if (data.size() > message.private_size()) {
    throw Error(EINVAL, "the private data has {} bytes, and this message has room for {}",
                data.size(), message.private_size());
  }
  std::ranges::copy(data, message.private_data.begin());
}

const char* explanation(Reason reason) {
  switch (reason) {
    case Reason::kOtherLink:
      return "it is on another link. The default device reaches only this user's processes on this "
             "host that have the same MRC_LINK; between hosts, give each a config file (mrc init)";
    case Reason::kNotUnderstood: return "it did not understand the request; check its release";
    default: return "";
  }
}

}  // namespace

Id::Id(Handle handle, const Id& listener, UniqueFd socket)
    : handle_(handle),
      poller_(listener.poller_),
      state_(State::kAwaitingRequest),
      local_(SocketAddress::local_of(socket).with_port(listener.local_.port())),
      remote_(SocketAddress::remote_of(socket)),
      socket_(std::move(socket)),
      device_(listener.device_),
      first_psn_(wire::Psn(runtime::secret()).value()),
      is_passive_(true) {
  poller_.set_deadline(handle_, kRequestWait);
  poller_.watch(handle_, socket_, EPOLLIN);
}

Id::~Id() {
  close_socket(State::kFailed);
  if (channel_ != nullptr) channel_->ids().erase(handle_);
}

void Id::move_to(Channel& channel) {
  if (&channel == channel_) return;
  channel.ids().insert(handle_);
  if (Channel* const former = std::exchange(channel_, &channel)) {
    former->ids().erase(handle_);
    for (const Event& event : former->withdraw(handle_)) channel.push(event);
  }
}

void Id::require(bool allowed, const char* call) const {
  if (allowed) return;
  if (state_ == State::kFailed) throw Error(ECONNRESET, "{} comes after the attempt ended", call);
  throw Error(EINVAL, "{} is not allowed in the state that the id is in", call);
}

void Id::set_option(uint32_t option, std::span<const uint8_t> value) {
  const bool is_byte = option == RDMA_OPTION_ID_TOS || option == RDMA_OPTION_ID_ACK_TIMEOUT;
  if (value.size() != (is_byte ? 1 : sizeof(int)))
    throw Error(EINVAL, "the value of option {} has the wrong size", option);
  switch (option) {
    case RDMA_OPTION_ID_TOS: traffic_class_ = value[0]; break;
    case RDMA_OPTION_ID_ACK_TIMEOUT:
      check_limit("the ACK timeout", value[0], 0, 31);
      ack_timeout_ = value[0];
      break;
    case RDMA_OPTION_ID_AFONLY:
      ipv6_only_ = std::ranges::count(value, 0) != std::ssize(value);
      break;
    // Every socket has SO_REUSEADDR.
    case RDMA_OPTION_ID_REUSEADDR: break;
    default: throw Error(ENOSYS, "rdma_cm on mrc0 has no option {}", option);
  }
}

void Id::bind(const SocketAddress& address, const LocalDevice& device) {
  require(state_ == State::kIdle, "rdma_bind_addr");
  UniqueFd bound = address.bind_socket(ipv6_only_);
  local_ = address.port() != 0 ? address : address.with_port(SocketAddress::local_of(bound).port());
  socket_ = std::move(bound);
  device_ = device;
  state_ = State::kBound;
}

void Id::resolve_address(const std::optional<SocketAddress>& source,
                         const SocketAddress& destination, const LocalDevice& device) {
  require(state_ == State::kIdle || state_ == State::kBound, "rdma_resolve_addr");
  SocketAddress routed;
  try {
    routed = destination.source();
  } catch (const Error& error) {
    log::defer_warning(error.what());
    return raise(EventType::kAddressError, -error.code());
  }
  if (state_ == State::kIdle) bind(source.value_or(routed), device);
  if (local_.raw().sin6_family != destination.raw().sin6_family)
    throw Error(EINVAL, "the source and the destination must both be IPv4, or both IPv6");
  if (local_.is_wildcard()) local_ = routed.with_port(local_.port());
  remote_ = destination.is_wildcard() ? routed.with_port(destination.port()) : destination;
  state_ = State::kAddressResolved;
  raise(EventType::kAddressResolved);
}

void Id::resolve_route() {
  require(state_ == State::kAddressResolved, "rdma_resolve_route");
  state_ = State::kRouteResolved;
  raise(EventType::kRouteResolved);
}

void Id::listen(const LocalDevice& device) {
  if (state_ == State::kIdle) bind(SocketAddress({.sin6_family = AF_INET}), device);
  require(state_ == State::kBound, "rdma_listen");
  // The kernel then keeps a connection until its request has come, so only strangers are ever slow.
  const int seconds = 2;
  setsockopt(socket_.get(), IPPROTO_TCP, TCP_DEFER_ACCEPT, &seconds, sizeof seconds);
  if (::listen(socket_.get(), SOMAXCONN) != 0) {
    const int error = errno;
    throw Error(error, "cannot listen on {}: {}", local_.to_string(), errno_text(error));
  }
  poller_.watch(handle_, socket_, EPOLLIN);
  state_ = State::kListening;
}

Message Id::describe(Kind kind, const rdma_ucm_conn_param& parameters) const {
  if (parameters.valid == 0) throw Error(EINVAL, "the connection's parameters are missing");
  Message message{.kind = kind,
                  .path_mtu = device_.path_mtu,
                  .responder_resources = parameters.responder_resources,
                  .initiator_depth = parameters.initiator_depth,
                  .retry_count = std::min<uint8_t>(parameters.retry_count, 7),
                  .rnr_retry_count = std::min<uint8_t>(parameters.rnr_retry_count, 7),
                  .flow_control = parameters.flow_control,
                  .srq = parameters.srq,
                  .traffic_class = traffic_class_,
                  .ack_timeout = ack_timeout_,
                  .gid = device_.gid};
  message.port.set(remote_.port());
  message.qpn.set(parameters.qp_num);
  message.first_psn.set(first_psn_);
  message.link.set(device_.link);
  put_private_data(message, {parameters.private_data, parameters.private_data_len});
  return message;
}

void Id::connect(const rdma_ucm_conn_param& parameters) {
  require(state_ == State::kRouteResolved, "rdma_connect");
  first_psn_ = wire::Psn(runtime::secret()).value();
  request_ = describe(Kind::kRequest, parameters);
  start_connecting();
}

void Id::start_connecting() {
  try {
    if (!socket_) socket_ = local_.bind_socket(ipv6_only_);
    if (const int error = remote_.start_connecting(socket_); error != 0) return on_connected(error);
    poller_.set_deadline(handle_, kReceiptWait);
    poller_.watch(handle_, socket_, EPOLLOUT);
    state_ = State::kConnecting;
  } catch (const Error& error) {
    fail(EventType::kUnreachable, -error.code(), error.what());
  }
}

void Id::accept(const rdma_ucm_conn_param& parameters) {
  require(state_ == State::kRequestReceived || state_ == State::kReplyReceived, "rdma_accept");
  if (state_ == State::kReplyReceived) {
    send({.kind = Kind::kReady});
    poller_.clear_deadline(handle_);
    state_ = State::kEstablished;
    return;
  }
  const Message reply = describe(Kind::kReply, parameters);
  poller_.set_deadline(handle_, kAnswerWait);
  send(reply);
  state_ = State::kReplySent;
}

void Id::reject(Reason reason, std::span<const uint8_t> private_data) {
  require(state_ == State::kAwaitingRequest || state_ == State::kRequestReceived ||
              state_ == State::kReplyReceived,
          "rdma_reject");
  Message message{.kind = Kind::kReject, .reason = reason};
  put_private_data(message, private_data);
  send(message);
  close_socket(State::kFailed);
}

void Id::notify() {
  if (state_ == State::kEstablished) throw Error(EISCONN, "the id is established already");
  require(state_ == State::kReplySent, "rdma_notify");
  poller_.clear_deadline(handle_);
  state_ = State::kEstablished;
  raise(EventType::kEstablished);
}

void Id::disconnect() {
  if (state_ == State::kDisconnected || state_ == State::kFailed) return;
  require(state_ == State::kEstablished || state_ == State::kReplySent, "rdma_disconnect");
  close_socket(State::kDisconnected);
  raise(EventType::kDisconnected);
  poller_.set_deadline(handle_, kTimewait);
}

rdma_ucm_query_route_resp Id::route() const {
  rdma_ucm_query_route_resp route{
      .src_addr = local_.raw(), .dst_addr = remote_.raw(), .ibdev_index = UINT32_MAX};
  if (state_ == State::kIdle || local_.is_wildcard()) return route;
  // The kernel gives no device to an id that is merely bound to loopback, and libfabric would
  // otherwise offer that address to other hosts. The default device has no other hosts.
  if (state_ <= State::kListening && local_.is_loopback() && device_.link == 0) return route;
  route.node_guid = device_.guid;
  route.port_num = 1;
  route.num_paths = state_ >= State::kRouteResolved ? 1 : 0;
  ib_user_path_rec& path = route.ib_route[0];
  std::ranges::copy(device_.gid.bytes, path.sgid);
  path.pkey = device_.p_key;
  path.mtu = device_.path_mtu;
  path.reversible = path.numb_path = 1;
  path.traffic_class = traffic_class_;
  path.packet_life_time = std::max(ack_timeout_ - 1, 0);
  if (const std::optional<Message>& peer = is_passive_ ? request_ : reply_) {
    std::ranges::copy(peer->gid.bytes, path.dgid);
    path.mtu = std::min(device_.path_mtu, peer->path_mtu);
  }
  return route;
}

ib_uverbs_qp_attr Id::qp_attributes(uint32_t qp_state) const {
  const std::optional<Message>& peer = is_passive_ ? request_ : reply_;
  ib_uverbs_qp_attr qp{.qp_attr_mask = IBV_QP_STATE, .qp_state = qp_state, .port_num = 1};
  if (qp_state == IBV_QPS_INIT) {
    qp.qp_attr_mask |= IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
    if (peer) qp.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
    if (peer && peer->initiator_depth > 0)
      qp.qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
    return qp;
  }
  if (!peer || !request_ || (qp_state != IBV_QPS_RTR && qp_state != IBV_QPS_RTS))
    throw Error(EINVAL, "rdma_init_qp_attr gives INIT, and RTR and RTS once the peer is known");
  if (qp_state == IBV_QPS_RTR) {
    qp.qp_attr_mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    std::ranges::copy(peer->gid.bytes, qp.ah_attr.grh.dgid);
    qp.ah_attr.grh.traffic_class = traffic_class_;
    qp.ah_attr.is_global = qp.ah_attr.port_num = 1;
    qp.path_mtu = std::min(device_.path_mtu, peer->path_mtu);
    qp.dest_qp_num = peer->qpn.get();
    qp.rq_psn = peer->first_psn.get();
    qp.max_dest_rd_atomic = peer->initiator_depth;
    return qp;
  }
  qp.qp_attr_mask |= IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                     IBV_QP_MAX_QP_RD_ATOMIC;
  qp.sq_psn = first_psn_;
  qp.timeout = ack_timeout_;
  qp.retry_cnt = request_->retry_count;
  qp.rnr_retry = peer->rnr_retry_count;
  qp.max_rd_atomic = peer->responder_resources;
  return qp;
}

void Id::announce(const Id& requested) {
  rdma_ucm_event_resp event =
      record(EventType::kConnectRequest, 0, requested.request_ ? &*requested.request_ : nullptr);
  event.id = requested.handle_;
  channel_->push({handle_, event});
}

// The socket's buffer always has room for the two messages that an end sends. If the peer is gone,
// the next read says so.
void Id::send(const Message& message) {
  ::send(socket_.get(), &message, sizeof message, MSG_NOSIGNAL);
}

void Id::on_ready() {
  if (state_ == State::kConnecting) {
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    if (error == 0) error = remote_.start_connecting(socket_);
    if (error != EALREADY) on_connected(error == EISCONN ? 0 : error);
    return;
  }
  if (state_ < State::kRequestSent || !socket_) return;
  const std::span<uint8_t> room = reader_.room();
  const ssize_t count = recv(socket_.get(), room.data(), room.size(), 0);
  if (count < 0 && errno == EAGAIN) return;
  if (count <= 0) return on_closed();
  try {
    if (const auto message = reader_.advance(count)) on_message(*message);
  } catch (const Error& error) {
    if (state_ == State::kAwaitingRequest) return reject(Reason::kNotUnderstood, {});
    if (state_ == State::kEstablished) return disconnect();
    fail(EventType::kRejected, static_cast<int>(Reason::kNotUnderstood), error.what());
  }
}

void Id::on_connected(int error) {
  if (error == ECONNREFUSED && ++refusals_ < kMostRefusals) {
    close_socket(State::kRefused);
    return poller_.set_deadline(handle_, kRefusalPause);
  }
  if (error == ECONNREFUSED)
    return fail(EventType::kRejected, static_cast<int>(Reason::kNoListener), "");
  if (error != 0 || !request_) return fail(EventType::kUnreachable, -error, errno_text(error));
  poller_.watch(handle_, socket_, EPOLLIN);
  send(*request_);
  state_ = State::kRequestSent;
}

void Id::on_message(const Message& message) {
  const auto is = [&](State state, Kind kind) { return state_ == state && message.kind == kind; };
  if (is(State::kAwaitingRequest, Kind::kRequest)) return on_request(message);
  if (is(State::kRequestSent, Kind::kReceipt) && !std::exchange(has_receipt_, true))
    return poller_.set_deadline(handle_, kAnswerWait);
  if (is(State::kRequestSent, Kind::kReply)) {
    reply_ = message;
    state_ = State::kReplyReceived;
    return raise(EventType::kConnectResponse, 0, &message);
  }
  // TCP connects a socket to itself if it was dealt the very port on which nobody listens.
  if (is(State::kRequestSent, Kind::kRequest)) return on_connected(ECONNREFUSED);
  if (is(State::kReplySent, Kind::kReady)) return notify();
  // The program may have called rdma_notify first.
  if (is(State::kEstablished, Kind::kReady) && !std::exchange(has_receipt_, true)) return;
  if (is(State::kRequestSent, Kind::kReject) || is(State::kReplySent, Kind::kReject)) {
    // A status of 0 would tell the program that nothing is wrong.
    const Reason reason = message.reason == Reason{} ? Reason::kProgram : message.reason;
    return fail(EventType::kRejected, static_cast<int>(reason), explanation(reason), &message);
  }
  throw Error(EPROTO, "it sent a message out of turn");
}

void Id::on_request(const Message& request) {
  if (request.port.get() != local_.port()) return reject(Reason::kNoListener, {});
  if (request.link.get() != device_.link) return reject(Reason::kOtherLink, {});
  request_ = request;
  traffic_class_ = request.traffic_class;
  ack_timeout_ = request.ack_timeout;
  poller_.set_deadline(handle_, kAnswerWait);
  send({.kind = Kind::kReceipt});
  state_ = State::kRequestReceived;
}

void Id::on_closed() {
  if (state_ == State::kEstablished) return disconnect();
  fail(EventType::kRejected, static_cast<int>(Reason::kProgram), "");
}

void Id::on_deadline() {
  if (state_ == State::kRefused) return start_connecting();
  if (state_ == State::kDisconnected) return raise(EventType::kTimewaitExit);
  fail(EventType::kUnreachable, -ETIMEDOUT,
       is_passive_ ? "" : "it did not answer in time; check that no firewall closes that TCP port");
}

void Id::fail(EventType type, int status, std::string_view cause, const Message* message) {
  close_socket(State::kFailed);
  raise(type, status, message);
  if (!cause.empty())
    log::defer_warning(fmt::format("rdma_cm cannot connect to {}: {}", remote_.to_string(), cause));
}

void Id::close_socket(State state) {
  state_ = state;
  poller_.clear_deadline(handle_);
  if (socket_) poller_.forget(socket_);
  socket_ = {};
}

// Each end's depths appear the other way round to its peer.
rdma_ucm_event_resp Id::record(EventType type, int status, const Message* message) const {
  rdma_ucm_event_resp event{.uid = uid_,
                            .id = handle_,
                            .event = static_cast<uint32_t>(type),
                            .status = static_cast<uint32_t>(status)};
  if (message == nullptr) return event;
  rdma_ucm_conn_param& connection = event.param.conn;
  connection.qp_num = message->qpn.get();
  connection.private_data_len = message->private_size();
  std::copy_n(message->private_data.begin(), message->private_size(), connection.private_data);
  connection.srq = message->srq;
  connection.responder_resources = message->initiator_depth;
  connection.initiator_depth = message->responder_resources;
  connection.flow_control = message->flow_control;
  connection.retry_count = message->retry_count;
  connection.rnr_retry_count = message->rnr_retry_count;
  return event;
}

void Id::raise(EventType type, int status, const Message* message) {
  if (channel_ != nullptr && uid_ != 0) channel_->push({handle_, record(type, status, message)});
}

}  // namespace mrc::cm
