// Writes one outgoing MRC frame into a buffer, starting from a QP's FrameTemplate.
//
// Construct the writer, call start() to fill in the BTH, append() each further header, call
// append_payload() for each piece of payload, if any, and then finish(). Every header must be final
// before the payload is appended, because the invariant CRC (iCRC) is computed while the payload is
// copied.
#pragma once

#include <array>
#include <bit>
#include <cstring>

#include "wire/crc/crc32.hpp"
#include "wire/frame_template.hpp"
#include "wire/icrc.hpp"

namespace mrc::wire {

class FrameWriter {
 public:
  // Writes the headers from Ethernet through the BTH to `frame`, a buffer of kFrameCapacity bytes.
  // `body_size` is the total size of all that the caller will append: the headers that follow the
  // BTH, plus the payload without its padding. The length fields are set from `body_size`, and
  // nothing checks that the caller appends exactly that much or that the frame fits.
  FrameWriter(uint8_t* frame, const Link& link, const FrameTemplate& headers, const PathBits& path,
              TrafficClass traffic_class, size_t body_size)
      : frame_(frame), pad_(-body_size & 3) {
    uint8_t* const network = copy_headers(link, headers);
    headers.write_lengths(network, traffic_class, body_size);
    write_path(network, headers, path);
  }
  // Acts like the other constructor, with the arguments of the last FrameTemplate::fit(). `link` is
  // a Link or a LinkHeader.
  template <typename AnyLink>
  FrameWriter(uint8_t* frame, const AnyLink& link, const FrameTemplate& headers,
              const PathBits& path)
      : frame_(frame), pad_(-(headers.fitted_ >> 8) & 3) {
    write_path(copy_headers(link, headers), headers, path);
  }

  EthernetHeader& ethernet() { return *reinterpret_cast<EthernetHeader*>(frame_); }
  UdpHeader& udp() { return *udp_; }
  Bth& bth() { return *reinterpret_cast<Bth*>(udp_ + 1); }

  // `flags` is a combination of Bth::kAckRequest, Bth::kRetransmission and Bth::kTimestamped.
  void start(Opcode opcode, Psn psn, uint8_t flags = 0, bool solicited = false) {
    bth().opcode = opcode;
    bth().set_event_and_pad(solicited, pad_);
    bth().set_flags_and_psn(flags, psn);
  }

  // Appends a zeroed header, and returns it for the caller to fill in.
  template <typename Header>
  Header& append() {
    auto* header = new (next_) Header{};
    next_ += sizeof(Header);
    return *header;
  }

  // A long payload's copy prefetches `next_buffer`, for the next frame.
  void append_payload(const uint8_t* source, size_t size, const uint8_t* next_buffer = nullptr) {
    if (size >= 8 && size <= 16) {
      // Flags and counters have such sizes, for which a call would cost more than the copy.
      std::memcpy(next_, source, 8);
      std::memcpy(next_ + size - 8, source + size - 8, 8);
    } else if (size < kWorthFusing) {
      std::memcpy(next_, source, size);
    } else {
      update_icrc();
      sum_ = copy_with_crc32(sum_, next_, source, size, {.destination = next_buffer});
      summed_ = next_ + size;
    }
    next_ += size;
  }

  // Pads the payload to a multiple of 4 bytes, appends the iCRC and returns the size of the frame.
  uint32_t finish() {
    pad();
    update_icrc();
    std::memcpy(next_, &sum_, kIcrcSize);
    return size();
  }

  // A payload of at least this many bytes is copied and added to the iCRC in one pass.
  static constexpr size_t kWorthFusing = 256;

  // The remaining functions finish the frames of a run, whose `headers` must stay as they are. The
  // iCRC reads in wide vectors what was stored in small pieces, and must wait for those stores to
  // reach the cache. The wait is avoided if all frames get their headers before any gets its iCRC.

  // Returns where the next byte goes.
  uint8_t* position() const { return next_; }
  // Acts like finish() after a short payload, but leaves the iCRC, at position(), to seal().
  uint32_t finish_unsealed() {
    pad();
    return size();
  }
  static void seal(const FrameTemplate& headers, std::span<uint8_t* const> positions) {
    end_with_icrc(positions, headers.covered_, headers.ipv4_);
  }
  // Acts like append_payload() and finish() for a writer that was left at `position`, and returns
  // the end of the frame.
  static uint8_t* finish_at(uint8_t* position, const FrameTemplate& headers,
                            std::span<const uint8_t> payload, Prefetch next) {
    const size_t pad = -payload.size() & 3;
    const size_t before = headers.covered_ - payload.size() - pad;
    uint32_t sum = copy_with_crc32(icrc(position - before, before), position, payload.data(),
                                   payload.size(), next);
    position += payload.size();
    std::memset(position, 0, 4);
    sum = crc32(sum, position, pad);
    std::memcpy(position + pad, &sum, kIcrcSize);
    return position + pad + kIcrcSize;
  }

 private:
  void pad() {
    std::memset(next_, 0, 4);
    next_ += pad_;
  }
  uint32_t size() const { return static_cast<uint32_t>(next_ + kIcrcSize - frame_); }

  // Returns where the first IP header went.
  template <typename AnyLink>
  uint8_t* copy_headers(const AnyLink& link, const FrameTemplate& headers) {
    uint8_t* const network = frame_ + headers.write_link(frame_, link);
    inner_ = network + headers.inner_offset_;
    udp_ = reinterpret_cast<UdpHeader*>(network + headers.udp_offset_);
    next_ = reinterpret_cast<uint8_t*>(&bth() + 1);
    std::memcpy(network, headers.bytes_.data(), headers.bytes_.size());
    return network;
  }

  // An EV fills only the low 16 bits of a flow label, which are the header's third and fourth
  // bytes.
  void write_path(uint8_t* network, const FrameTemplate& headers, const PathBits& path) {
    Be16 label{};
    label.set(path.entropy.flow_label);
    udp_->source_port.set(path.entropy.source_port);
    if (!headers.ipv4_) std::memcpy(inner_ + 2, &label, sizeof label);
    if (network == inner_) return;
    std::memcpy(network + 2, &label, sizeof label);
    merge(network, headers, offsetof(Ipv6Header, destination), path.carrier);
    if (headers.encapsulation_ == Encapsulation::kSrv6WithSrh)
      merge(network, headers, sizeof(Ipv6Header) + sizeof(Srh), path.segment);
  }

  // Writes the template's address at `offset`, ORed with `bits`.
  static void merge(uint8_t* network, const FrameTemplate& headers, size_t offset,
                    const IpAddress& bits) {
    using Vector = uint64_t __attribute__((vector_size(sizeof(IpAddress))));
    Vector address;
    std::memcpy(&address, &headers.bytes_[offset], sizeof address);
    address |= std::bit_cast<Vector>(bits);
    std::memcpy(network + offset, &address, sizeof address);
  }

  // Extends `sum_` over all the bytes that have been written so far.
  void update_icrc() {
    if (summed_ == nullptr) {
      sum_ = icrc(inner_, static_cast<size_t>(next_ - inner_));
    } else if (summed_ != next_) {
      sum_ = crc32(sum_, summed_, static_cast<size_t>(next_ - summed_));
    }
    summed_ = next_;
  }

  uint8_t* frame_;
  // This many bytes pad the payload to a multiple of 4.
  size_t pad_;
  // The iCRC starts at this IP header, which is the inner header under SRv6.
  uint8_t* inner_ = nullptr;
  UdpHeader* udp_ = nullptr;
  // The next header or the payload is appended here.
  uint8_t* next_ = nullptr;
  // `sum_` is the iCRC of the bytes from `inner_` up to `summed_`, which is null until the first
  // update_icrc().
  uint8_t* summed_ = nullptr;
  uint32_t sum_ = 0;
};

}  // namespace mrc::wire
