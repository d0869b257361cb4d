// The external form of an entropy value (EV), the header bits that select a packet's path.
// Controllers and the command line identify an EV by an EvName: a plane, and 32 bytes whose meaning
// depends on the EvFormat. The data path uses the equivalent wire::PathBits.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "path/routing.hpp"

namespace mrc::path {

// How to read EvName::value. An EvName does not record its format: the EV's profile does. The bytes
// that a format does not use are zero.
enum class EvFormat : uint8_t {
  // The EV is only a 16-bit UDP source port, and the flow label is 0. The value starts with the
  // port, as a uint32_t in host order.
  kPort,
  // The EV has 32 bits, as a structured EV does: a UDP source port and 16 bits of flow label. The
  // value starts with a uint32_t in host order, and wire::EntropyOrder says which of the two fields
  // is its upper half.
  kPortAndLabel,
  // The EV is an SRv6 path. The value is the 16-byte outer destination, followed by the segment for
  // a segment routing header (SRH), or by zeros if there is no SRH.
  kAddress,
};

// Says which SRv6 headers an EV needs around its packets: none, an outer IPv6 header, or that
// header and an SRH. FrameTemplate builds the headers themselves.
struct EvEncapsulation {
  wire::Encapsulation encapsulation = wire::Encapsulation::kNone;
  // This is 1 if the SRH's segment continues the path, and 0 if the segment only repeats the outer
  // destination.
  uint8_t segments_left = 0;

  bool operator==(const EvEncapsulation&) const = default;
};

struct EvName {
  Plane plane = 0;
  std::array<uint8_t, 32> value{};

  // Returns the name of the EV whose header fields are `bits`.
  static EvName of(Plane plane, const wire::PathBits& bits, EvFormat format,
                   wire::EntropyOrder order);
  // Returns the header fields that this name stands for, which is the inverse of of(). For
  // kAddress, the flow label and UDP port repeat the address's uplinks (see entropy_of() in
  // routing.hpp).
  wire::PathBits bits(EvFormat format, const Routing& routing) const;
  EvEncapsulation outer_headers(EvFormat format) const;
  // Whether `value` is valid in `format`: a number with no excess bits, or a unicast address.
  bool fits(EvFormat format) const;

  // The text form is "p", the plane's number, a slash and the value. The value is a number
  // ("p0/0xc001c001"), an outer destination ("p1/fcbb:bb00:2400:6401::"), or an outer destination
  // and an SRH's segment joined by "+". parse() knows no format, so check its result with fits().
  static std::optional<EvName> parse(std::string_view text);
  std::string to_string() const;

  auto operator<=>(const EvName&) const = default;  // NOLINT(modernize-use-nullptr)
};

}  // namespace mrc::path
