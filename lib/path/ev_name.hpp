// EVs as a controller gives and sees them.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "path/routing.hpp"

namespace mrc::path {

enum class EvFormat : uint8_t {
  kPort,     // the UDP source port, in the first four bytes, in host order
  kEntropy,  // the port and the flow label, likewise
  kAddress,  // the outer destination, and then an SRH's segment or zeros
};

// How an EV that is a whole path travels.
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
  bool fits(EvFormat format) const;

  // "p0/0xc001c001", "p1/fcbb:bb00:2400:6401::", or two addresses with a + between.
  static std::optional<EvName> parse(std::string_view text);
  std::string to_string() const;

  auto operator<=>(const EvName&) const = default;  // NOLINT(modernize-use-nullptr)
};

}  // namespace mrc::path
