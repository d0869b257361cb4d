#include "property/observer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <utility>

#include "base/error.hpp"

namespace mrc::test {
namespace {

constexpr size_t kGuard = 64;  // at each end of the target, and never written
constexpr size_t kMostMessages = 120;

uint8_t disguise(size_t offset) { return static_cast<uint8_t>(offset * 0x9E3779B1 >> 13); }

void expect(bool holds, const char* invariant) {
  if (!holds) throw Error(EPROTO, "broken: {}", invariant);
}

}  // namespace

Observer::Observer(End& sender, End& receiver, Random& random)
    : sender_(sender),
      receiver_(receiver),
      random_(random),
      planned_(1 + random.below(kMostMessages)),
      ordered_(receiver.terms.ordering == transport::Ordering::kRc),
      may_overlap_(ordered_ && (receiver.terms.access & IBV_ACCESS_RELAXED_ORDERING) == 0) {
  for (size_t offset = 0; offset < kTargetSize; ++offset)
    receiver_.memory[offset] = disguise(offset);
  before_.assign(receiver_.memory.data(), receiver_.memory.data() + kTargetSize);
}

// Counted from 1; 0 is nobody.
size_t Observer::writer_at(size_t offset) const {
  return receiver_.memory[offset] ^ disguise(offset);
}

std::optional<Observer::Message> Observer::plan() {
  const uint32_t mtu = 128U << sender_.terms.mtu;
  const std::array<uint32_t, 8> lengths{4,
                                        8,
                                        0,
                                        random_.below(130),
                                        random_.below(130),
                                        mtu + random_.below(70),
                                        2 * mtu - random_.below(3),
                                        random_.below(6000)};
  Message message{};
  message.length = lengths[random_.below(lengths.size())];
  // A narrow range now and then, so that messages overlap often.
  const size_t range = random_.chance(0.5) ? 600 : kTargetSize - 2 * kGuard - message.length;
  message.offset = kGuard + random_.below(range);
  if (message.length == 4 || message.length == 8) message.offset -= message.offset % message.length;
  message.immediate = random_.chance(0.3);
  message.signalled = random_.chance(0.5) || messages_.size() + 1 == planned_;
  message.end_packet = (messages_.empty() ? 0 : messages_.back().end_packet) +
                       std::max((message.length + mtu - 1) / mtu, 1U);
  const auto overlaps = [&](const Message& other) {
    return other.offset < message.offset + message.length &&
           message.offset < other.offset + other.length;
  };
  const auto open = std::span(messages_).subspan(completed_);
  if (!may_overlap_ && std::any_of(open.begin(), open.end(), overlaps)) return std::nullopt;
  if (open.empty()) next_source_ = kTargetSize;
  if (next_source_ + message.length > kMemorySize) return std::nullopt;
  return message;
}

void Observer::post(bool with_wrong_key) {
  auto message = plan();
  if (!message) {
    // An empty, signalled write lets those before it complete, and so makes room.
    if (messages_.back().signalled) return;
    message = {kGuard, 0, messages_.back().end_packet + 1, false, true, false};
  }
  message->wrong_key = with_wrong_key && message->length > 0;
  may_fail_ |= message->wrong_key;
  message->source = next_source_;
  uint8_t* source = sender_.memory.data() + next_source_;
  for (size_t i = 0; i < message->length; ++i) {
    source[i] = static_cast<uint8_t>((messages_.size() + 1) ^ disguise(message->offset + i));
  }

  ibv_send_wr write = sender_.write_to(receiver_, message->offset, 0);
  const bool is_inline = message->length <= 512 && random_.chance(0.3);
  const uint64_t address =
      is_inline ? reinterpret_cast<uintptr_t>(source) : End::kIova + next_source_;
  const uint32_t split = random_.below(message->length + 1);
  std::array<ibv_sge, 2> pieces{{{address, split, write.sg_list->lkey},
                                 {address + split, message->length - split, write.sg_list->lkey}}};
  write.sg_list = pieces.data();
  write.num_sge = pieces.size();
  write.opcode = message->immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
  write.imm_data = static_cast<uint32_t>(messages_.size());
  write.send_flags =
      (message->signalled ? IBV_SEND_SIGNALED : 0) | (is_inline ? IBV_SEND_INLINE : 0);
  write.wr.rdma.rkey ^= message->wrong_key ? 1U << random_.below(32) : 0;
  expect(sender_.post(write) == 0, "a valid request is taken");
  if (is_inline) std::fill_n(source, message->length, 0);
  next_source_ += message->length;
  if (message->immediate) immediates_.push_back(messages_.size());
  messages_.push_back(*message);
}

void Observer::check_frame(const Flight& flight) {
  const wire::Packet packet = flight.packet();
  expect(packet.icrc_ok(), "every frame leaves with a good iCRC");
  const int64_t number = packet.bth->psn() - wire::Psn(sender_.terms.first_psn);
  if (packet.source() == receiver_.node.address()) {
    if (packet.bth->opcode == wire::Opcode::kSack) check_sack(packet.control<wire::Sack>().seth);
    if (packet.bth->opcode != wire::Opcode::kAck || flight.lost) return;
    acknowledged_ =
        std::max(acknowledged_, number + (packet.control<wire::Aeth>().is_ack() ? 1 : 0));
  } else if (wire::is_write(packet.bth->opcode)) {
    if (!flight.lost) launched_.insert(number);
    const size_t offset = packet.reth->address.get() - End::kIova;
    for (size_t i = 0; i < packet.payload.size(); i += 7) {
      expect((packet.payload[i] ^ disguise(offset + i)) == packet.meth->msn.get(),
             "no send buffer is read after its request has completed");
    }
    expect(number < acknowledged_ + int64_t{128} * sender_.terms.mrc.mpr.mpr,
           "the PSN window is kept");
  }
}

void Observer::check_sack(const wire::Seth& seth) const {
  const int64_t cumulative = seth.cack_psn() - wire::Psn(sender_.terms.first_psn);
  bool truthful = seth.answers_probe() || launched_.contains(cumulative + seth.trigger_offset());
  for (uint64_t bits = seth.bitmap.get(); bits != 0; bits &= bits - 1) {
    const int64_t number = cumulative + seth.sack_offset() + std::countr_zero(bits);
    truthful &= number == -1 || launched_.contains(number);
  }
  expect(truthful, "a SACK vouches only for packets that came");
}

// Whether a message's bytes below `before_offset` have all been written, or overwritten since.
bool Observer::visible(size_t index, size_t before_offset) const {
  const Message& message = messages_[index];
  for (size_t at = message.offset; at < std::min(message.offset + message.length, before_offset);
       ++at) {
    if (writer_at(at) <= index) return false;
  }
  return true;
}

void Observer::check_memory() {
  if (std::equal(before_.begin(), before_.end(), receiver_.memory.begin())) {
    while (whole_ < messages_.size() && messages_[whole_].length == 0) ++whole_;
    return;
  }
  expect(!frozen_, "nothing is written after the region or the QP has gone");
  while (whole_ < messages_.size() && visible(whole_, kTargetSize)) ++whole_;
  for (size_t block = 0; block < kTargetSize; block += 64) {
    if (std::memcmp(&before_[block], &receiver_.memory[block], 64) == 0) continue;
    for (size_t offset = block; offset < block + 64; ++offset) {
      if (before_[offset] != receiver_.memory[offset]) check_new_byte(offset);
      before_[offset] = receiver_.memory[offset];
    }
  }
}

void Observer::check_new_byte(size_t offset) {
  const size_t index = writer_at(offset) - 1;
  expect(index < messages_.size(), "every byte comes from a message");
  const Message& message = messages_[index];
  expect(offset >= message.offset && offset < message.offset + message.length,
         "a byte lands in its place");
  expect(!message.wrong_key, "a wrong key places nothing");
  expect(index >= completed_ || failed_, "a PSN is placed once");
  expect(index >= static_cast<size_t>(before_[offset] ^ disguise(offset)) || failed_,
         "a late byte never overwrites a later one");
  if (ordered_ && offset + transport::kOrderedTail >= message.offset + message.length) {
    expect(whole_ > index || (whole_ == index && visible(index, offset)),
           "the end of a message appears after all that was posted before it");
  }
}

void Observer::check_receives() {
  for (; receives_seen_ < receiver_.received.size(); ++receives_seen_) {
    const ibv_wc& completion = receiver_.received[receives_seen_];
    expect(completion.wr_id == receives_seen_, "receives complete once each, in order");
    if (completion.status != IBV_WC_SUCCESS) {
      expect(may_fail_, "a receive fails only for a cause");
      continue;
    }
    expect(immediates_seen_ < immediates_.size() &&
               completion.imm_data == immediates_[immediates_seen_++],
           "immediates complete once each, in order");
    expect(completion.imm_data < whole_, "an immediate completes after all before it is in memory");
    expect(completion.byte_len == messages_[completion.imm_data].length,
           "an immediate gives its length");
  }
}

void Observer::check_sends() {
  for (; sends_seen_ < sender_.sent.size(); ++sends_seen_) {
    const ibv_wc& completion = sender_.sent[sends_seen_];
    const size_t index = completion.wr_id;
    expect(index >= completed_ && index < messages_.size(), "sends complete once each, in order");
    const bool succeeded = completion.status == IBV_WC_SUCCESS;
    expect(!failed_ || (completion.status == IBV_WC_WR_FLUSH_ERR && index == completed_),
           "after an error every request is flushed");
    expect(succeeded ? messages_[index].signalled : may_fail_, "a request fails only for a cause");
    failed_ |= !succeeded;
    for (; completed_ < index + (succeeded ? 1 : 0); ++completed_) {
      const Message& message = messages_[completed_];
      expect(completed_ == index || !message.signalled, "no completion is skipped");
      expect(message.end_packet <= acknowledged_, "a send completes only on the transport ACK");
      expect(completed_ < whole_, "a completed write is in memory");
      expect(!message.immediate ||
                 (immediates_seen_ > 0 && immediates_[immediates_seen_ - 1] >= completed_),
             "a completed immediate has been delivered");
      reuse_buffers(completed_);
    }
    completed_ = index + 1;
  }
}

// As a program would. A source that was read again, or a duplicate placed again, would now show.
void Observer::reuse_buffers(size_t index) {
  const Message& message = messages_[index];
  std::fill_n(sender_.memory.data() + message.source, message.length, 0);
  for (size_t at = message.offset; at < message.offset + message.length; ++at) {
    if (writer_at(at) == index + 1) before_[at] = receiver_.memory[at] = disguise(at);
  }
}

void Observer::check_poll() {
  // Only the receiver can write there, and comparing takes most of the test's time.
  if (std::exchange(polls_seen_, receiver_.node.polls) != receiver_.node.polls) check_memory();
  check_receives();
  check_sends();
}

void Observer::check_calls() {
  check_memory();
  check_receives();
  check_sends();
}

void Observer::check_end() const {
  expect(finished(), "every request ends");
  expect(may_fail_ || immediates_seen_ == immediates_.size(), "every immediate arrives");
  expect(sender_.node.allocations == 0, "polling never allocates");
  expect(may_fail_ || sender_.events.empty(), "a hostile link fails no QP");
}

}  // namespace mrc::test
