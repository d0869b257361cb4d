// The sending half of a UD QP. A datagram is one packet, which completes as soon as it is in the
// outbox, and is never acknowledged or resent.
//
// Programs expect a flow's datagrams to arrive mostly in order, so a flow is not sprayed. It keeps
// one path until it pauses, and then takes another plane, so that a program's own retry does not
// meet the same dead link.
#pragma once

#include <array>
#include <optional>

#include "base/ring.hpp"
#include "queues/send_queue.hpp"
#include "transport/datagram/address_handle.hpp"
#include "transport/sender/payload_source.hpp"

namespace mrc::transport {

class DatagramSender : NonMovable {
 public:
  // A flow that has paused for this long moves to another path.
  static constexpr Duration kFlowPause = 1ms;
  // A datagram waits this long for a link and a next hop. It is then dropped, as are the flow's
  // later ones until there is a path.
  static constexpr Duration kLongestWait = 1s;

  // `queue` must be new or reset.
  DatagramSender(EngineShared& shared, SendQueue& queue, DomainId domain, uint32_t qpn,
                 wire::Psn first_psn);
  ~DatagramSender();

  // Records the address of a request that has just been added to the queue. `own_q_key` is the
  // QP's, which a request asks for by setting the top bit of its own.
  void on_posted(const ibv_send_wr& request, uint32_t own_q_key);
  // Call this when the controller's policy has changed.
  void apply_policy() { peer_.reset(); }

  bool wants_to_send() const { return !addresses_.empty() && !failure_; }
  // Returns whether the oldest datagram, which must exist, had no path at the last attempt.
  bool lacks_path() const { return lacks_path_; }
  // Sends or drops up to `budget` datagrams, and returns how many.
  size_t transmit(size_t budget, Instant now);
  // Returns nothing unless a request was invalid. The QP must then move to ERR.
  const std::optional<SendFailure>& failure() const { return failure_; }

  uint64_t packets_sent() const { return packets_sent_; }
  uint64_t bytes_sent() const { return bytes_sent_; }

 private:
  struct Address {
    AddressHandle* handle;
    uint32_t qpn;
    uint32_t q_key;
  };
  // Flows share these entries by a hash, as in a switch's flowlet table.
  struct Flow {
    Instant last_sent = kLongAgo;
    // The destination with this `Peer` key has had no path since `blocked_since`.
    uint64_t blocked_key = 0;
    Instant blocked_since = kNever;
    path::Plane plane = 0;
    uint16_t position = 0;
  };

  // Returns false if the oldest datagram must wait, or has failed.
  bool send_oldest(Instant now);
  Peer& peer_of(const Address& address);
  // Returns whether the oldest datagram, for which `flow` has no path, has waited long enough.
  bool gives_up(Flow& flow, Instant now) const;
  // `linked` must not be empty.
  const path::Ev& choose_ev(Flow& flow, Peer& peer, path::PlaneSet linked, Instant now);
  bool complete_oldest();

  EngineShared& shared_;
  SendQueue& queue_;
  PayloadSource source_;
  uint32_t qpn_;
  wire::Psn next_psn_;
  Ring<Address> addresses_;
  // These are the headers for the last destination, whose handle and QP number give `peer_key_`.
  // That handle may have been freed since.
  std::optional<Peer> peer_;
  uint64_t peer_key_ = 0;
  std::array<Flow, 64> flows_{};
  bool lacks_path_ = false;
  std::optional<SendFailure> failure_;
  uint64_t packets_sent_ = 0;
  uint64_t bytes_sent_ = 0;
};

}  // namespace mrc::transport
