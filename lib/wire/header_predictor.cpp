#include "wire/header_predictor.hpp"

#include <algorithm>
#include <cstring>

#include "wire/icrc.hpp"

namespace mrc::wire {
namespace {

// The headers from the BTH on of a write in a run.
struct RunHeaders {
  Bth bth;
  WriteHeaders write;
};

// Keeps the compiler from reading the value again from a frame that another process may change.
template <typename T>
T read_once(T value) {
  asm("" : "+r"(value));
  return value;
}

}  // namespace

[[gnu::noinline]] void HeaderPredictor::learn(const Packet& packet, const Dialect& dialect) {
  const auto* const frame = reinterpret_cast<const uint8_t*>(packet.ethernet);
  const auto offset_of = [frame](const auto* field) {
    return static_cast<size_t>(reinterpret_cast<const uint8_t*>(field) - frame);
  };
  if (offset_of(packet.udp + 1) > kCompareFrom + sizeof expected_) return;
  // A probe or a NACK needs the parser, although its frame has the learnt shape.
  if (least_size_ != UINT32_MAX && has_learnt_shape(frame)) return;

  expected_ = mask_ = {};
  const auto compare = [&](const auto& field, uint8_t bits = 0xFF, size_t size = 0) {
    for (size_t at = offset_of(&field), end = at + (size != 0 ? size : sizeof field); at < end;
         ++at) {
      reinterpret_cast<uint8_t*>(mask_.data())[at - kCompareFrom] = bits;
      reinterpret_cast<uint8_t*>(expected_.data())[at - kCompareFrom] = frame[at] & bits;
    }
  };
  compare(packet.ethernet->ether_type);
  if (packet.vlan != nullptr) {
    compare(packet.vlan->control);
    compare(packet.vlan->control, 0x0F, 1);  // The priority may differ.
    compare(packet.vlan->ether_type);
  }
  for (const Ipv6Header* header : {packet.outer, packet.ipv6}) {
    if (header == nullptr) continue;
    compare(header->version_class_label, 0xF0, 1);
    compare(header->next_header);
  }
  if (packet.srh != nullptr) compare(*packet.srh, 0xFF, offsetof(Srh, flags));
  if (packet.ipv6 != nullptr) {
    compare(packet.ipv6->destination);
  } else {
    compare(packet.ipv4->version_and_length);
    compare(packet.ipv4->fragment);
    compare(packet.ipv4->protocol);
    compare(packet.ipv4->destination);
  }
  compare(packet.udp->destination_port);

  inner_offset_ = static_cast<uint8_t>(offset_of(packet.covered));
  outer_offset_ =
      packet.outer != nullptr ? static_cast<uint8_t>(offset_of(packet.outer)) : inner_offset_;
  bth_offset_ = static_cast<uint8_t>(offset_of(packet.bth));
  least_size_ = bth_offset_ + sizeof(Bth) + kIcrcSize;
  dscp_trimmed_ = dialect.dscp_trimmed;
  dscp_trimmed_last_hop_ = dialect.dscp_trimmed_last_hop;

  learn_run_mask(packet);

  packet_ = {};
  if (packet.ipv6 != nullptr) packet_.ipv6 = reinterpret_cast<const Ipv6Header*>(copy_.data());
  if (packet.ipv4 != nullptr) packet_.ipv4 = reinterpret_cast<const Ipv4Header*>(copy_.data());
  packet_.bth = reinterpret_cast<const Bth*>(&copy_[bth_offset_ - inner_offset_]);
  packet_.udp = reinterpret_cast<const UdpHeader*>(packet_.bth) - 1;
}

void HeaderPredictor::learn_run_mask(const Packet& packet) {
  const auto* const start = reinterpret_cast<const uint8_t*>(packet.ethernet) + kCompareFrom;
  auto* const mask = reinterpret_cast<uint8_t*>(run_mask_.data());
  const auto mask_of = [&](const auto& field) {
    return mask + (reinterpret_cast<const uint8_t*>(&field) - start);
  };
  const auto ignore = [&](const auto& field) { std::fill_n(mask_of(field), sizeof field, 0); };
  auto& [bth, write] = *reinterpret_cast<RunHeaders*>(mask_of(*packet.bth));
  auto* const end = reinterpret_cast<uint8_t*>(&write.reth.message_length);
  run_mask_ = {};
  std::fill(mask, end, 0xFF);
  run_needs_all_lanes_ = end > mask + sizeof mask_;

  for (const Ipv6Header* header : {packet.outer, packet.ipv6}) {
    if (header == nullptr) continue;
    reinterpret_cast<Be32*>(mask_of(header->version_class_label))->set(0xFFF00000);
    ignore(header->hop_limit);
  }
  if (packet.outer != nullptr) ignore(packet.outer->destination);
  if (packet.srh != nullptr) std::fill(mask_of(packet.srh->flags), mask_of(*packet.covered), 0);
  ignore(packet.udp->source_port);
  ignore(packet.udp->checksum);
  bth.opcode = {};
  bth.variant = 0;
  bth.set_flags_and_psn(0xFF ^ Bth::kAckRequest, Psn(0));
  write.meth = {};
  write.tseth = {};
  write.reth.address = {};
}

template <size_t First, size_t End>
inline HeaderPredictor::Lane HeaderPredictor::differences(const uint8_t* frame, const Lane* mask,
                                                          const Lane* expected) {
  Lane all{};
#pragma GCC unroll 8
  for (size_t index = First; index < End; ++index) {
    Lane lane;
    std::memcpy(&lane, frame + kCompareFrom + index * sizeof lane, sizeof lane);
    all |= (lane & mask[index]) ^ expected[index];
  }
  return all;
}

inline bool HeaderPredictor::has_learnt_shape(const uint8_t* frame) const {
  const Lane all = differences<0, kLanes>(frame, mask_.data(), expected_.data());
  return (all[0] | all[1]) == 0;
}

void HeaderPredictor::begin_run(const Frame& frame) {
  std::memcpy(run_model_.data(), frame.data + kCompareFrom, sizeof run_model_);
  for (size_t index = 0; index < kRunLanes; ++index) run_model_[index] &= run_mask_[index];
  run_frame_size_ = frame.size;
}

bool HeaderPredictor::continues_run(const Frame& frame) const {
  Lane all = differences<0, kLanes>(frame.data, run_mask_.data(), run_model_.data());
  if (run_needs_all_lanes_)
    all |= differences<kLanes, kRunLanes>(frame.data, run_mask_.data(), run_model_.data());
  return (all[0] | all[1]) == 0 && frame.size == run_frame_size_;
}

WriteFields HeaderPredictor::fields_of(const Frame& frame) const {
  const auto& [bth, write] = *reinterpret_cast<const RunHeaders*>(frame.data + bth_offset_);
  return {read_once(bth.opcode),
          bth.ack_requested(),
          bth.psn(),
          read_once(write.reth.address.get()),
          read_once(write.reth.message_length.get()),
          reinterpret_cast<const uint8_t*>(&write + 1)};
}

bool HeaderPredictor::icrc_ok(const Frame& frame, Prefetch next) const {
  const size_t end = frame.size - kIcrcSize;
  const uint32_t sum = icrc(frame.data + inner_offset_, end - inner_offset_, next);
  return std::memcmp(&sum, frame.data + end, kIcrcSize) == 0;
}

const Packet& HeaderPredictor::reread(const Frame& frame) {
  std::memcpy(copy_.data(), frame.data + inner_offset_, kCopied);
  packet_.ethernet = reinterpret_cast<const EthernetHeader*>(frame.data);
  return packet_;
}

[[gnu::noinline]] const Packet* HeaderPredictor::match(const Frame& frame) {
  const uint8_t* const data = frame.data;
  const size_t size = frame.size;
  if (size < least_size_ || !has_learnt_shape(data)) return nullptr;
  const size_t inner_offset = inner_offset_;
  std::memcpy(copy_.data(), data + inner_offset, kCopied);

  const size_t datagram = size - bth_offset_ + sizeof(UdpHeader);
  if (packet_.udp->length.get() != datagram) return nullptr;
  TrafficClass inner_class{};
  if (const Ipv6Header* inner = packet_.ipv6) [[likely]] {
    if (inner->payload_length.get() != datagram) return nullptr;
    inner_class = inner->traffic_class();
  } else {
    if (packet_.ipv4->total_length.get() != size - inner_offset ||
        packet_.ipv4->complement_sum() != 0)
      return nullptr;
    inner_class = packet_.ipv4->traffic_class;
  }
  TrafficClass outer_class = inner_class;
  if (outer_offset_ != inner_offset) {
    const auto& outer = *reinterpret_cast<const Ipv6Header*>(data + outer_offset_);
    if (outer.payload_length.get() != size - outer_offset_ - sizeof outer) return nullptr;
    outer_class = outer.traffic_class();
  }
  if (outer_class.dscp() == dscp_trimmed_ || outer_class.dscp() == dscp_trimmed_last_hop_)
    return nullptr;

  packet_.congested = outer_class.ecn() == Ecn::kCongested || inner_class.ecn() == Ecn::kCongested;
  packet_.ethernet = reinterpret_cast<const EthernetHeader*>(data);
  packet_.covered = data + inner_offset;
  packet_.icrc = data + size - kIcrcSize;
  return match_body(size - least_size_) ? &packet_ : nullptr;
}

inline bool HeaderPredictor::match_body(size_t size) {
  const Bth& bth = *packet_.bth;
  const Opcode opcode = bth.opcode;
  const auto* const body = reinterpret_cast<const uint8_t*>(&bth + 1);
  size_t headers = sizeof(WriteHeaders);
  if (has_reth(opcode)) {
    if (!bth.timestamped()) return false;
    const auto& [meth, tseth, reth] = *reinterpret_cast<const WriteHeaders*>(body);
    packet_.meth = &meth;
    packet_.tseth = &tseth;
    packet_.reth = &reth;
  } else {
    packet_.meth = nullptr;
    packet_.tseth = nullptr;
    packet_.reth = nullptr;
    if (!is_data(opcode)) {
      packet_.immediate = nullptr;
      packet_.payload = {};
      return size == traits_of(opcode).control_size &&
             (opcode == Opcode::kAck || opcode == Opcode::kSack || opcode == Opcode::kResponseSack);
    }
    headers = sizeof(Deth);
  }
  const bool immediate = has_immediate(opcode);
  packet_.immediate = immediate ? reinterpret_cast<const ImmDt*>(body + headers) : nullptr;
  headers += immediate ? sizeof(ImmDt) : 0;
  const size_t pad = bth.pad();
  if (size % 4 != 0 || size < headers + pad) return false;
  packet_.payload = {packet_.icrc - (size - headers), size - headers - pad};
  return true;
}

}  // namespace mrc::wire
