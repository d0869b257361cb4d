#include "objects/ah.hpp"

#include <endian.h>

#include "control/server/service.hpp"
#include "objects/boundary.hpp"
#include "objects/limits.hpp"
#include "runtime/run_record.hpp"

namespace mrc::api {

Ah::Ah(Pd& domain, const transport::Peer::Identity& peer)
    : AddressHandle(domain.owner().device().engines().node_engine().shared(), peer),
      on_domain_(domain.dependents()) {
  context = domain.context;
  pd = &domain;
  ++count_;
}

// The queue is never destroyed, because a program's own destructors may still destroy handles.
transport::LinkedQueue<Ah>& Ah::destroyed() {
  static auto* const queue = new transport::LinkedQueue<Ah>;
  return *queue;
}

// Each call looks at two handles and adds at most one, so the list stays short at a constant cost.
void Ah::free_unused() {
  for (int looks = 0; looks < 2 && !destroyed().empty(); ++looks) {
    Ah& oldest = destroyed().pop();
    if (oldest.is_in_use()) {
      destroyed().push(oldest, oldest.link_);
    } else {
      delete &oldest;
    }
  }
}

Ah* Ah::create(Pd& domain, const ibv_ah_attr& address) {
  check_limit("port_num", address.port_num, 1, 1);
  transport::check_address(address);
  runtime::record_use(runtime::Use::kConnected);
  domain.owner().check_gid();
  runtime::Device& device = domain.owner().device();
  if (!device.started()) {
    const auto held = device.lock();
    control::start(device);
  }
  const auto held = device.lock_for_query();
  const transport::Peer::Identity peer = transport::peer_at(address, 0);
  transport::check_route(device.engines().settings(), peer);
  free_unused();
  if (count_ >= kMaxAddressHandles) {
    throw Error(ENOMEM, "the device has its limit of {} address handles; destroy some",
                kMaxAddressHandles);
  }
  Ah* const made = new Ah(domain, peer);
  // The node may be new, and the first engine must then resolve its next hops.
  device.engines().node_engine().runner().notify_work();
  return made;
}

void Ah::destroy(Ah& ah) {
  const auto held = Pd::from(ah.pd).owner().device().lock_for_query();
  --count_;
  ah.on_domain_.reset();
  free_unused();
  if (ah.is_in_use()) return destroyed().push(ah, ah.link_);
  delete &ah;
}

ibv_ah_attr Ah::address_of_sender(uint8_t port, const ibv_wc& completion, const ibv_grh* grh) {
  check_limit("port_num", port, 1, 1);
  if ((completion.wc_flags & IBV_WC_GRH) == 0)
    throw Error(EINVAL, "the completion has no GRH, so it is not that of a received datagram");
  const uint32_t first_word = be32toh(required(grh, "grh").version_tclass_flow);
  ibv_ah_attr address{};
  address.is_global = 1;
  address.port_num = port;
  address.grh.dgid = grh->sgid;
  address.grh.flow_label = first_word & 0xFFFFF;
  address.grh.traffic_class = static_cast<uint8_t>(first_word >> 20);
  address.grh.hop_limit = UINT8_MAX;
  return address;
}

}  // namespace mrc::api
