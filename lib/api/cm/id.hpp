// The kernel's half of an rdma_cm_id: its addresses, its TCP socket, and the steps of a connection.
// librdmacm itself changes the QP, with the attributes that qp_attributes() gives.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "api/cm/channel.hpp"
#include "api/cm/message.hpp"
#include "api/cm/poller.hpp"
#include "api/cm/socket_address.hpp"

namespace mrc::cm {

// What a peer must know of this process's device.
struct LocalDevice {
  wire::IpAddress gid;
  uint64_t link;
  // This is an ibv_mtu.
  uint8_t path_mtu;
  // These two are in network byte order.
  uint64_t guid;
  uint16_t p_key;
};

// The caller holds the manager's lock. A call that the state does not allow throws EINVAL.
class Id : NonMovable {
 public:
  enum class State : uint8_t {
    kIdle,
    kBound,
    kListening,
    // The active end passes through these states.
    kAddressResolved,
    kRouteResolved,
    kConnecting,
    kRefused,
    kRequestSent,
    kReplyReceived,
    // The passive end passes through these.
    kAwaitingRequest,
    kRequestReceived,
    kReplySent,
    kEstablished,
    kDisconnected,
    // The connection was never made.
    kFailed,
  };

  Id(Handle handle, Poller& poller) : handle_(handle), poller_(poller) {}
  // Makes the passive end of a TCP connection that `listener` has accepted.
  Id(Handle handle, const Id& listener, UniqueFd socket);
  ~Id();

  Handle handle() const { return handle_; }
  State state() const { return state_; }
  // A passive end has no channel until the program has taken its request.
  Channel* channel() const { return channel_; }
  // Puts the id on `channel`, with the events that are still queued for it.
  void move_to(Channel& channel);
  // Events name the id to librdmacm by `uid`. An id without one has no events.
  void set_uid(uint64_t uid) { uid_ = uid; }
  // librdmacm waits until the program has acknowledged as many events as were reported.
  uint32_t events_reported() const { return events_reported_; }
  void count_reported() { ++events_reported_; }

  void set_option(uint32_t option, std::span<const uint8_t> value);
  void bind(const SocketAddress& address, const LocalDevice& device);
  void resolve_address(const std::optional<SocketAddress>& source, const SocketAddress& destination,
                       const LocalDevice& device);
  void resolve_route();
  void listen(const LocalDevice& device);
  void connect(const rdma_ucm_conn_param& parameters);
  // Answers a request or, on the active end, a reply.
  void accept(const rdma_ucm_conn_param& parameters);
  void reject(Reason reason, std::span<const uint8_t> private_data);
  // Counts the connection as established, because data has overtaken the peer's last message.
  void notify();
  void disconnect();
  rdma_ucm_query_route_resp route() const;
  ib_uverbs_qp_attr qp_attributes(uint32_t qp_state) const;

  // These two serve a listener.
  const UniqueFd& socket() const { return socket_; }
  void announce(const Id& requested);

  // These two serve any other id. The socket may turn out not to be ready.
  void on_ready();
  void on_deadline();

 private:
  void require(bool allowed, const char* call) const;
  Message describe(Kind kind, const rdma_ucm_conn_param& parameters) const;
  void send(const Message& message);
  void start_connecting();
  void on_connected(int error);
  void on_message(const Message& message);
  void on_request(const Message& request);
  void on_closed();
  // Ends an attempt to connect, and warns of `cause` unless it is empty.
  void fail(EventType type, int status, std::string_view cause, const Message* message = nullptr);
  void close_socket(State state);
  rdma_ucm_event_resp record(EventType type, int status, const Message* message) const;
  void raise(EventType type, int status = 0, const Message* message = nullptr);

  Handle handle_;
  Poller& poller_;
  State state_ = State::kIdle;
  Channel* channel_ = nullptr;
  uint64_t uid_ = 0;
  uint32_t events_reported_ = 0;

  SocketAddress local_;
  SocketAddress remote_;
  UniqueFd socket_;
  MessageReader reader_;
  LocalDevice device_{};
  bool ipv6_only_ = false;
  uint8_t traffic_class_ = 0;
  // This is about half a second, as with the kernel's connection manager.
  uint8_t ack_timeout_ = 17;
  uint32_t first_psn_ = 0;
  // A passive end has its peer's request, and an active end has its own and then its peer's reply.
  std::optional<Message> request_;
  std::optional<Message> reply_;
  unsigned refusals_ = 0;
  bool is_passive_ = false;
  // The peer has confirmed the message that this end sent first.
  bool has_receipt_ = false;
};

}  // namespace mrc::cm
