// An address handle (AH), which names the node that a datagram goes to.
#pragma once

#include <infiniband/verbs.h>

#include <atomic>

#include "link/peer.hpp"

namespace mrc::transport {

// Hold the first engine's lock to create or destroy a handle, because it keeps its node in the
// directory. A QP on any engine may use it.
class AddressHandle : public ibv_ah, NonMovable {
 public:
  // `shared` is the first engine's. The `qpn` of `identity` is ignored.
  AddressHandle(EngineShared& shared, const Peer::Identity& identity)
      : ibv_ah{},
        identity_(identity),
        id_(shared.random.next()),
        hold_(shared.directory, shared.settings, identity.address) {}

  const Peer::Identity& identity() const { return identity_; }
  path::RemoteNode& node() const { return hold_.node(); }
  // Unlike the handle's address, this number is not reused by a later handle.
  uint64_t id() const { return id_; }

  // A NIC copies the address when a datagram is posted, so programs destroy a handle as soon as the
  // post returns. The handle must therefore not be freed while it is_in_use().
  void on_posted() { users_.fetch_add(1, std::memory_order_relaxed); }
  void on_sent() { users_.fetch_sub(1, std::memory_order_release); }
  bool is_in_use() const { return users_.load(std::memory_order_acquire) > 0; }

 private:
  Peer::Identity identity_;
  uint64_t id_;
  Directory::Hold hold_;
  std::atomic<uint32_t> users_ = 0;
};

}  // namespace mrc::transport
