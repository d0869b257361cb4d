#include "support/connection.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "support/allocations.hpp"

namespace mrc::test {

End::End(Testbed& testbed, int number, const Terms& given)
    : bed(testbed),
      node(testbed.node(number)),
      terms(given),
      memory(terms.memory),
      cq(terms.cq_entries, [this](transport::CompletionQueue::Event event) {
        const CountAllocations ours(nullptr);
        if (event == transport::CompletionQueue::Event::kOverrun)
          events.push_back(IBV_EVENT_CQ_ERR);
      }) {
  region.emplace(node.memory, transport::MemoryRegion::Extent{kDomain, memory.data(), memory.size(),
                                                              kIova, terms.access});
  const auto on_failure = [this](const transport::QueuePair::Failure& failure) {
    const CountAllocations ours(nullptr);
    if (failure.event) events.push_back(*failure.event);
  };
  const auto on_last_receive = [this] {
    const CountAllocations ours(nullptr);
    events.push_back(IBV_EVENT_QP_LAST_WQE_REACHED);
  };
  const ibv_qp_cap limits{256, 256, 4, terms.receive_sges, 512};
  qp.emplace(node.engine, transport::QueuePair::Setup{kDomain, limits, false, terms.ordering, &cq,
                                                      &cq, on_failure, terms.type, nullptr,
                                                      terms.shared_receives, on_last_receive});
}

int End::move_to(ibv_qp_state state) {
  ibv_qp_attr attr{};
  attr.qp_state = state;
  try {
    qp->modify({&attr, IBV_QP_STATE});
  } catch (const Error& error) {
    return error.code();
  }
  return 0;
}

void End::connect(const wire::IpAddress& address, uint32_t peer_qpn, ibv_qp_state last) {
  ibv_qp_attr attr{};
  attr.qp_state = IBV_QPS_INIT;
  attr.qp_access_flags = terms.qp_access;
  attr.max_rd_atomic = terms.read_depth;
  attr.max_dest_rd_atomic = terms.responder_depth;
  attr.min_rnr_timer = terms.min_rnr_timer;
  qp->modify({&attr, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MAX_QP_RD_ATOMIC |
                         IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER});
  attr.qp_state = IBV_QPS_RTR;
  attr.path_mtu = terms.mtu;
  attr.dest_qp_num = peer_qpn;
  attr.rq_psn = attr.sq_psn = terms.first_psn;
  attr.ah_attr.is_global = 1;
  attr.ah_attr.grh.dgid = std::bit_cast<ibv_gid>(address);
  qp->modify({&attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
              &terms.mrc, terms.mrc_mask});
  if (last == IBV_QPS_RTR) return;
  attr.qp_state = IBV_QPS_RTS;
  attr.timeout = terms.timeout;
  attr.rnr_retry = terms.rnr_retry;
  qp->modify({&attr, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RNR_RETRY});
}

ibv_send_wr End::write_to(const End& peer, size_t offset, uint32_t length) {
  piece_ = {kIova + offset, length, region->key()};
  ibv_send_wr request{};
  request.wr_id = writes_++;
  request.sg_list = &piece_;
  request.num_sge = 1;
  request.opcode = IBV_WR_RDMA_WRITE;
  request.send_flags = IBV_SEND_SIGNALED;
  request.wr.rdma = {kIova + offset, peer.region ? peer.region->key() : 0};
  return request;
}

ibv_send_wr End::request_to(const End& peer, ibv_wr_opcode opcode, size_t offset, uint32_t length) {
  ibv_send_wr request = write_to(peer, offset, length);
  request.opcode = opcode;
  return request;
}

ibv_send_wr End::atomic_on(const End& peer, ibv_wr_opcode opcode, size_t offset, size_t result,
                           uint64_t compare_add, uint64_t swap) {
  ibv_send_wr request = request_to(peer, opcode, result, wire::kAtomicSize);
  request.wr.atomic = {kIova + offset, compare_add, swap, request.wr.rdma.rkey};
  return request;
}

void End::post_receives(int count) {
  for (int i = 0; i < count; ++i) post_receive({});
}

int End::post_receive(std::vector<ibv_sge> list) {
  const ibv_recv_wr request{receives_++, nullptr, list.data(), static_cast<int>(list.size())};
  if (terms.shared_receives == nullptr) return qp->post_receive(request, bed.now());
  const int error = terms.shared_receives->post(request);
  node.engine.on_receives_posted(*terms.shared_receives, bed.now());
  return error;
}

void End::poll() {
  for (ibv_wc completion{}; cq.poll({&completion, 1}).count == 1;) {
    ((completion.opcode & IBV_WC_RECV) == 0 ? sent : received).push_back(completion);
  }
}

Connection::Connection(const Terms& of_a, const Terms& of_b, const TestFabric& fabric)
    : bed(fabric), a(bed, 0, of_a), b(bed, 1, of_b) {
  Random random(fabric.seed);
  for (uint8_t& byte : a.memory) byte = static_cast<uint8_t>(random.next() | 1);
  a.connect(b.node.address(), b.qpn());
  b.connect(a.node.address(), a.qpn());
}

bool Connection::complete(size_t count, Duration at_most) {
  return bed.run_until(
      [&] {
        a.poll();
        b.poll();
        return a.sent.size() >= count;
      },
      at_most);
}

bool Connection::arrived(size_t offset, size_t length) const {
  return std::memcmp(a.memory.data() + offset, b.memory.data() + offset, length) == 0;
}

bool Connection::untouched(size_t offset, size_t length) const {
  const auto bytes = std::span(b.memory).subspan(offset, length);
  return std::all_of(bytes.begin(), bytes.end(), [](uint8_t byte) { return byte == 0; });
}

Impostor::Impostor(End& played, End& victim)
    : victim_(victim), from_(&played.node == &played.bed.node(0) ? 0 : 1) {
  route.source = played.node.address();
  route.destination = victim.node.address();
  route.destination_qp = victim.qpn();
  victim.bed.tamper = [this](Flight& flight) {
    flight.lost = true;
    flights.push_back(flight);
  };
}

Flight Impostor::build(size_t body_size,
                       const std::function<void(wire::FrameWriter&)>& write) const {
  Flight flight{from_, 0, Bytes(wire::kFrameCapacity)};
  wire::FrameWriter writer(flight.bytes.data(), {}, wire::FrameTemplate(route), path, {0},
                           body_size);
  write(writer);
  flight.bytes.resize(writer.finish());
  return flight;
}

Flight Impostor::make(const Write& write) const {
  const bool immediate = wire::has_immediate(write.opcode);
  const size_t headers = sizeof(wire::Meth) + sizeof(wire::Reth) +
                         (write.time ? sizeof(wire::Tseth) : 0) +
                         (immediate ? sizeof(wire::ImmDt) : 0);
  return build(headers + write.length, [&](wire::FrameWriter& writer) {
    writer.start(write.opcode, psn(write.packet),
                 write.flags | (write.time ? wire::Bth::kTimestamped : 0));
    writer.append<wire::Meth>().receive_msn.set(write.number);
    if (write.time) writer.append<wire::Tseth>() = *write.time;
    auto& reth = writer.append<wire::Reth>();
    reth.address.set(write.address.value_or(End::kIova + write.offset));
    reth.key.set(write.key ? *write.key : victim_.region->key());
    reth.message_length.set(write.message_length.value_or(write.length));
    if (immediate) writer.append<wire::ImmDt>().value.set(static_cast<uint32_t>(write.packet));
    writer.append_payload(Bytes(write.length + 1, write.fill).data(), write.length);
  });
}

Flight Impostor::ack(int32_t packet, wire::Syndrome syndrome) const {
  return make(wire::Opcode::kAck, psn(packet), wire::Aeth{syndrome, {}});
}

Flight Impostor::nack(int32_t packet, wire::NackReason reason, bool of_resend) const {
  return build(sizeof(wire::Neth), [&](wire::FrameWriter& writer) {
    writer.start(wire::Opcode::kNack, psn(packet), of_resend ? wire::Bth::kRetransmission : 0);
    auto& neth = writer.append<wire::Neth>();
    neth.reason = reason;
    neth.sequence.set(psn(packet).value());
  });
}

void Impostor::send(const Flight& flight) {
  victim_.bed.launch(flight);
  victim_.bed.run_for(10us);
  victim_.poll();
}

std::vector<wire::Packet> Impostor::heard(wire::Opcode opcode) const {
  std::vector<wire::Packet> packets;
  for (const Flight& flight : flights) {
    if (flight.opcode() == opcode) packets.push_back(flight.packet());
  }
  return packets;
}

}  // namespace mrc::test
