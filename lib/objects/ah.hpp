// The verbs object for an address handle (AH), which names the node that a UD QP sends to. Making
// and destroying one stops only the first engine (packet-processing loop), because servers make one
// for each reply.
#pragma once

#include <optional>

#include "objects/memory.hpp"

namespace mrc::api {

class Ah : public transport::AddressHandle {
 public:
  // The first AH starts the device, as the first QP does.
  static Ah* create(Pd& domain, const ibv_ah_attr& address);
  // Datagrams that have been posted with the handle are still sent.
  static void destroy(Ah& ah);

  // Returns the address of the sender of a received datagram.
  static ibv_ah_attr address_of_sender(uint8_t port, const ibv_wc& completion, const ibv_grh* grh);

 private:
  Ah(Pd& domain, const transport::Peer::Identity& peer);
  // Frees some of the destroyed handles whose datagrams have left since.
  static void free_unused();

  // The first engine's lock guards these two members. They count the process's handles, and list
  // those that are destroyed but still in use.
  static inline size_t count_ = 0;
  static transport::LinkedQueue<Ah>& destroyed();

  std::optional<Dependents::Hold> on_domain_;
  transport::QueueLink<Ah> link_;
};

}  // namespace mrc::api
