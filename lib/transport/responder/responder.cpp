// The order of a responder's work, its failures and its writes. The other operations are in
// sends_and_reads.cpp.
#include "transport/responder/responder.hpp"

#include <bit>
#include <utility>

namespace mrc::transport {
namespace {

// The first and the last packet each show where the whole message lies, so for these packets the
// whole range is checked.
bool lies_in(const MemoryRegion& region, wire::Opcode opcode, uint64_t address, uint32_t message,
             size_t payload) {
  if (wire::ends_message(opcode)) return region.contains(address + payload - message, message);
  return region.contains(address, opcode == wire::Opcode::kWriteMiddle ? payload : message);
}

}  // namespace

Responder::Responder(EngineShared& shared, Peer& peer, ReceiveQueue& receives,
                     const Parameters& parameters)
    : shared_(shared),
      peer_(peer),
      receives_(receives),
      parameters_(parameters),
      stream_(shared, peer, parameters.stream) {}

void Responder::permit(const Permissions& permissions) {
  permissions_ = permissions;
  if (reads_) reads_->permit(permissions);
}

void Responder::on_request(const wire::Packet& packet, path::Plane plane, Instant now) {
  if (!stream_.is_new(packet, plane, now)) return;
  if (refusal_ != nullptr && !refused_psn_.is_after(packet.bth->psn()))
    return shared_.counters.drop(Drop::kRefusedRequest);
  const wire::Opcode opcode = packet.bth->opcode;
  if (!(wire::is_write(opcode) ? take_write(packet, plane) : take_extension(packet, plane))) return;
  if (stream_.record(packet, plane, wire::ends_message(opcode)) || refusal_ != nullptr) advance();
  count_messages();
  stream_.acknowledger().on_new(packet, plane);
}

void Responder::count_messages() {
  const uint32_t completed = stream_.window().messages_completed();
  shared_.counters.messages_received += completed - std::exchange(messages_counted_, completed);
}

ReceivedMessage Responder::message_of(const wire::Packet& last) {
  const bool has_immediate = last.immediate != nullptr;
  return {has_immediate ? std::bit_cast<uint32_t>(*last.immediate) : 0,
          last.reth->message_length.get(), has_immediate, wire::is_write(last.bth->opcode),
          last.bth->solicited()};
}

bool Responder::take_write(const wire::Packet& packet, path::Plane plane) {
  Target target{};
  if (const Refusal* refusal = check_write(packet, target)) return reject(packet, plane, *refusal);
  const wire::Psn psn = packet.bth->psn();
  if (psn != stream_.window().expected() || (packet.immediate != nullptr && receives_.empty()))
      [[unlikely]]
    return defer(packet, plane, {&target, packet.payload.empty() ? 0U : 1U});
  if (!packet.payload.empty()) stream_.write(psn, target, packet.payload.data());
  return packet.immediate == nullptr || deliver(message_of(packet));
}

bool Responder::write_length_is_right(wire::Opcode opcode, uint32_t message, size_t payload) const {
  const uint32_t mtu = stream_.parameters().path_mtu;
  const bool first = wire::starts_message(opcode);
  if (message > wire::kMaxMessageSize) return false;
  if (!wire::ends_message(opcode)) return payload == mtu && message > (first ? mtu : 2 * mtu);
  if (first) return payload == message && message <= mtu;
  return message > mtu && payload == ((message - 1) & (mtu - 1)) + 1;
}

const Refusal* Responder::check_write(const wire::Packet& packet, Target& target) const {
  const wire::Opcode opcode = packet.bth->opcode;
  const uint32_t message = packet.reth->message_length.get();
  const size_t payload = packet.payload.size();
  if (!write_length_is_right(opcode, message, payload)) return &refusal::kBadLength;
  if (packet.immediate != nullptr && immediates_stashed_ >= parameters_.max_immediates)
    return &refusal::kTooManyImmediates;
  if (!may_write()) return &refusal::kNoWriteAccess;
  // As in RC, the rkey of a write of zero bytes is not checked.
  if (payload == 0) return nullptr;

  const MemoryRegion* region = writable_region(packet.reth->key.get());
  const uint64_t address = packet.reth->address.get();
  if (region == nullptr || !lies_in(*region, opcode, address, message, payload))
    return &refusal::kNoWriteAccess;
  target = stream_.target_in(*region, address, payload);
  return nullptr;
}

const MemoryRegion* Responder::writable_region(uint32_t key) const {
  const MemoryRegion* region = shared_.memory.find(key);
  return region != nullptr && region->allows(parameters_.domain, IBV_ACCESS_REMOTE_WRITE) ? region
                                                                                          : nullptr;
}

bool Responder::begin_run(const wire::Packet& packet, Run& run) const {
  const wire::Psn psn = packet.bth->psn();
  if (packet.payload.empty() || packet.immediate != nullptr || packet.congested ||
      stream_.window().classify(psn) != ReceiveWindow::Arrival::kDuplicate ||
      stream_.has_deferred_work() || refusal_ != nullptr || !may_write())
    return false;
  const MemoryRegion* region = writable_region(packet.reth->key.get());
  if (region == nullptr) return false;
  run = {region, stream_.target_in(*region, region->extent().iova, packet.payload.size()),
         0,      psn,
         psn,    psn};
  return true;
}

// With RC's ordering, a packet out of order may have to be protected or held back.
bool Responder::fits_run(const Run& run, const wire::WriteFields& packet) const {
  const ReceiveWindow& window = stream_.window();
  if (!window.is_alone_and_expected(packet.psn) &&
      (stream_.parameters().ordering != Ordering::kMrc || !packet.psn.is_after(run.last) ||
       window.classify(packet.psn) != ReceiveWindow::Arrival::kNew))
    return false;
  // With a constant opcode, the compiler drops most of these checks.
  const auto is_valid = [&](wire::Opcode opcode) {
    return packet.opcode == opcode &&
           write_length_is_right(opcode, packet.message_length, run.target.size) &&
           lies_in(*run.region, opcode, packet.address, packet.message_length, run.target.size);
  };
  return is_valid(wire::Opcode::kWriteOnly) || is_valid(wire::Opcode::kWriteMiddle) ||
         is_valid(wire::Opcode::kWriteFirst) || is_valid(wire::Opcode::kWriteLast);
}

void Responder::continue_run(Run& run, const wire::WriteFields& packet, path::Plane plane) {
  const wire::Psn psn = run.last = packet.psn;
  ReceiveWindow& window = stream_.window();
  Target target = run.target;
  target.start = run.region->at(packet.address);
  ++run.packets;
  if (packet.ack_requested) run.ack_requested = psn;
  if (window.is_alone_and_expected(psn)) [[likely]] {
    window.pass(wire::ends_message(packet.opcode));
  } else {
    shared_.counters.packets_out_of_order += psn != window.expected() ? 1 : 0;
    window.record(psn, wire::ends_message(packet.opcode));
    while (window.expected_has_arrived()) window.advance();
  }
  PlaneCounters& counters = shared_.counters.planes[plane];
  ++counters.packets_received;
  counters.bytes_received += target.size;
  if (target.streams) return shared_.streaming.add(target.start, packet.payload, target.size);
  stream_.write(psn, target, packet.payload);
}

void Responder::end_run(const Run& run, const wire::Packet& last, path::Plane plane) {
  if (run.target.streams) shared_.streaming.finish();
  stream_.count_packets(run.packets, uint64_t{run.packets} * run.target.size);
  count_messages();
  stream_.acknowledger().on_run(run.packets, run.before, run.ack_requested, last, plane);
}

Deferral Responder::reason_to_defer() const {
  return lacks_receives_ || immediates_stashed_ > receives_.size() ? Deferral::kBehindUnreceived
                                                                   : Deferral::kEarly;
}

[[gnu::noinline]] bool Responder::defer(const wire::Packet& packet, path::Plane plane,
                                        std::span<const Target> targets) {
  const wire::OpcodeTraits& traits = wire::traits_of(packet.bth->opcode);
  const bool is_write = traits.operation == wire::Operation::kWrite;
  const bool takes_receive = is_write ? traits.has_immediate : traits.ends_message;
  const auto [accepted, work] =
      stream_.place_and_defer({packet.bth->psn(), packet.payload, packet.reth->address.get(),
                               packet.reth->message_length.get(), traits.ends_message},
                              targets, takes_receive, reason_to_defer());
  if (!accepted) return turn_away(packet, plane);
  if (work == nullptr) return true;
  work->operation = traits.operation;
  work->key = packet.reth->key.get();
  work->number = packet.meth->receive_msn.get();
  work->takes_receive = takes_receive;
  if (takes_receive) work->message = message_of(packet);
  immediates_stashed_ += is_write && takes_receive ? 1 : 0;
  return true;
}

[[gnu::noinline]] bool Responder::turn_away(const wire::Packet& packet, path::Plane plane) {
  stream_.turn_away(packet, plane);
  show_that_expected_waits(plane);
  return false;
}

// The SACK shows that the expected packet has arrived. From that the requester learns that this QP
// is waiting, and so does not count the refusal of a later packet towards its retries.
void Responder::show_that_expected_waits(path::Plane plane) {
  if (waiting_for_ == Wait::kNothing) return;
  stream_.acknowledger().reply_on(plane);
  stream_.acknowledger().on_resumed();
}

[[gnu::noinline]] void Responder::advance() {
  waiting_for_ = Wait::kNothing;
  stream_.advance([this](DeferredWork& work) { return finish(work); });
  if (refusal_ != nullptr && !failed_) refuse(refused_psn_, *refusal_);
}

// Work that was refused in its turn is not tried again.
bool Responder::finish(DeferredWork& work) {
  if (refusal_ != nullptr && refused_psn_ == work.psn) return false;
  switch (work.operation) {
    case wire::Operation::kNone: return true;
    case wire::Operation::kWrite: return finish_write(work);
    case wire::Operation::kSend: return finish_send(work);
    default: return finish_read(work);
  }
}

bool Responder::finish_write(DeferredWork& work) {
  if (work.held_size > 0) {
    const MemoryRegion* region = writable_region(work.key);
    if (region == nullptr || !region->contains(work.address, work.held_size))
      return refuse(work.psn, refusal::kNoWriteAccess);
    stream_.write(work.psn, stream_.target_in(*region, work.address, work.held_size),
                  work.held.data());
    work.held_size = 0;
  }
  if (!work.takes_receive) return true;
  if (receives_.empty()) {
    if (stream_.parameters().ordering == Ordering::kMrc)
      return refuse(work.psn, refusal::kNoReceive);
    waiting_for_ = Wait::kReceive;
    receives_.await_receive();
    return false;
  }
  --immediates_stashed_;
  return deliver(work.message);
}

[[gnu::noinline]] bool Responder::deliver(const ReceivedMessage& message) {
  ++next_receive_msn_;
  lacks_receives_ = false;
  shared_.counters.sends_received += message.is_write ? 0 : 1;
  if (!receives_.deliver(message, peer_.qpn())) fail(refusal::kCqOverrun);
  return !failed_;
}

[[gnu::noinline]] bool Responder::reject(const wire::Packet& packet, path::Plane plane,
                                         const Refusal& refusal) {
  shared_.counters.drop(Drop::kRefusedRequest);
  stream_.acknowledger().reply_on(plane);
  return refuse(packet.bth->psn(), refusal);
}

// The NAK must not overtake the responses to earlier requests, which a QP in ERR no longer sends.
bool Responder::refuse(wire::Psn psn, const Refusal& refusal) {
  refusal_ = &refusal;
  refused_psn_ = psn;
  if (psn == stream_.window().expected() && (!reads_ || reads_->is_settled())) fail(refusal);
  return false;
}

[[gnu::noinline]] void Responder::fail(const Refusal& refusal) {
  refusal_ = &refusal;
  refused_psn_ = stream_.window().expected();
  failed_ = failure_report_due_ = true;
  reads_.reset();
  if (refusal.receive_status != IBV_WC_SUCCESS) receives_.fail_oldest(refusal.receive_status);
}

void Responder::on_probe(const wire::Packet& packet, path::Plane plane, Instant now) {
  if (reads_) reads_->on_peer_heard(now);
  stream_.on_probe(packet, plane, now);
}

void Responder::resume(Instant now) {
  stream_.acknowledger().set_time(now);
  advance();
  count_messages();
  stream_.acknowledger().on_resumed();
}

void Responder::repeat_failure(path::Plane plane) {
  stream_.acknowledger().reply_on(plane);
  failure_report_due_ = failed_;
}

void Responder::flush_acks() {
  if (!failed_) return stream_.acknowledger().flush();
  if (std::exchange(failure_report_due_, false))
    stream_.acknowledger().send_fatal(refusal_->nak, refused_psn_);
}

}  // namespace mrc::transport
