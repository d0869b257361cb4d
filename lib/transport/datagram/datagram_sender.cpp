#include "transport/datagram/datagram_sender.hpp"

#include <bit>

namespace mrc::transport {

DatagramSender::DatagramSender(EngineShared& shared, SendQueue& queue, DomainId domain,
                               uint32_t qpn, wire::Psn first_psn)
    : shared_(shared),
      queue_(queue),
      source_(shared.memory, queue, domain),
      qpn_(qpn),
      next_psn_(first_psn),
      addresses_(queue.slots().size()) {}

DatagramSender::~DatagramSender() {
  while (!addresses_.empty()) addresses_.pop().handle->on_sent();
}

void DatagramSender::on_posted(const ibv_send_wr& request, uint32_t own_q_key) {
  const auto& [ah, qpn, q_key] = request.wr.ud;
  auto* const handle = static_cast<AddressHandle*>(ah);
  handle->on_posted();
  addresses_.push({handle, qpn & 0xFFFFFF, q_key >> 31 != 0 ? own_q_key : q_key});
}

[[gnu::noinline]] size_t DatagramSender::transmit(size_t budget, Instant now) {
  size_t done = 0;
  while (done < budget && wants_to_send() && send_oldest(now) && complete_oldest()) ++done;
  return done;
}

bool DatagramSender::complete_oldest() {
  addresses_.pop().handle->on_sent();
  if (!queue_.complete_oldest(IBV_WC_SUCCESS)) failure_ = kSendCqOverrun;
  return !failure_;
}

Peer& DatagramSender::peer_of(const Address& address) {
  const uint64_t key = address.handle->id() + address.qpn;
  if (peer_ && key == peer_key_) return *peer_;
  peer_key_ = key;
  Peer::Identity identity = address.handle->identity();
  identity.qpn = address.qpn;
  auto plan = shared_.policy().ev_profile(0);
  if (plan) identity.outer_headers = plan->front().outer_headers();
  return peer_.emplace(shared_, address.handle->node(), identity, std::move(plan));
}

bool DatagramSender::gives_up(Flow& flow, Instant now) const {
  if (flow.blocked_key != peer_key_ || flow.blocked_since == kNever) {
    flow.blocked_key = peer_key_;
    flow.blocked_since = now;
  }
  return now - flow.blocked_since >= kLongestWait;
}

const path::Ev& DatagramSender::choose_ev(Flow& flow, Peer& peer, path::PlaneSet linked,
                                          Instant now) {
  const path::EvProfile& profile = peer.profile();
  const path::PathsToPeer allowed = peer.paths(profile);
  if (now - flow.last_sent < kFlowPause && linked.contains(flow.plane) &&
      flow.position < profile.per_plane()) {
    const path::Ev& ev = profile.at(flow.plane, flow.position);
    if (allowed.allows(ev)) return ev;
  }
  // A new flow starts on a random plane, so that the flows of many QPs spread out.
  if (flow.last_sent == kLongAgo)
    flow.plane = static_cast<path::Plane>(shared_.random.below(profile.planes()));
  const path::Plane plane = linked.after(flow.plane);
  const path::Ev& ev = peer.next_allowed(plane, profile.at(plane, 0));
  flow.plane = ev.plane;
  flow.position = static_cast<uint16_t>(ev.index / profile.planes());
  return ev;
}

bool DatagramSender::send_oldest(Instant now) {
  const uint64_t index = queue_.oldest();
  const Message& message = queue_[index];
  const auto start = source_.start_of(index);
  if (!start) failure_ = kBadGatherList;
  if (message.length > shared_.settings.largest_path_mtu)
    failure_ = {IBV_WC_LOC_LEN_ERR, "a datagram is longer than the port's active MTU"};
  if (failure_ || !start) return false;

  const Address& address = addresses_.front();
  Peer& peer = peer_of(address);
  Flow& flow = flows_[mix(peer_key_) % flows_.size()];
  const path::PlaneSet linked = peer.linked_planes().preferably_without(peer.reported_down());
  const path::Ev* ev = linked.empty() ? nullptr : &choose_ev(flow, peer, linked, now);
  lacks_path_ = ev == nullptr || !peer.paths(peer.profile()).allows(*ev);
  if (ev == nullptr || lacks_path_) {
    if (!gives_up(flow, now)) return false;
    shared_.counters.drop(Drop::kNoNextHop);
    return true;
  }
  flow.blocked_since = kNever;
  // A flow that waits for a busy port has not paused.
  flow.last_sent = now;

  const bool has_immediate = message.has_immediate();
  const auto write = [&](wire::FrameWriter& writer) {
    writer.start(wire::opcodes_of(wire::Operation::kDatagram).of(true, true, has_immediate),
                 next_psn_, 0, message.is_solicited());
    auto& deth = writer.append<wire::Deth>();
    deth.q_key.set(address.q_key);
    deth.source_qp.set(qpn_);
    if (has_immediate) writer.append<wire::ImmDt>() = std::bit_cast<wire::ImmDt>(message.immediate);
    source_.append(writer, index, *start, 0, message.length);
  };
  const size_t body =
      sizeof(wire::Deth) + (has_immediate ? sizeof(wire::ImmDt) : 0) + message.length;
  if (!peer.open_planes().contains(ev->plane) || !peer.send_data(*ev, false, body, write))
    return false;

  next_psn_ = next_psn_ + 1;
  ++packets_sent_;
  bytes_sent_ += message.length;
  ++shared_.counters.datagrams_sent;
  shared_.counters.count_sent(ev->plane, 1, message.length);
  return true;
}

}  // namespace mrc::transport
