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

enum class EvFormat : uint8_t {
  kPort,     // The first four bytes hold the UDP source port, in host order.
  kEntropy,  // The first four bytes hold the port and the flow label, in host order.
  kAddress,  // The bytes hold the outer SRv6 destination, and then an SRH's segment or zeros.
};

// The SRv6 headers that are needed to carry an EV that spells out a whole path.
struct OuterHeaders {
  wire::Encapsulation encapsulation = wire::Encapsulation::kNone;
  uint8_t segments_left = 0;

  bool operator==(const OuterHeaders&) const = default;
};

struct EvName {
  Plane plane = 0;
  std::array<uint8_t, 32> value{};

  static EvName of(Plane plane, const wire::PathBits& bits, EvFormat format,
                   wire::EntropyOrder order);
  wire::PathBits bits(EvFormat format, const Routing& routing) const;
  OuterHeaders outer_headers(EvFormat format) const;
  // Whether the value is valid in that format.
  bool fits(EvFormat format) const;

  // The text form is "p0/0xc001c001", "p1/fcbb:bb00:2400:6401::", or a plane and two addresses
  // joined by "+".
  static std::optional<EvName> parse(std::string_view text);
  std::string to_string() const;

  auto operator<=>(const EvName&) const = default;  // NOLINT(modernize-use-nullptr)
};

}  // namespace mrc::path
