#include "path/ev_name.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

namespace mrc::path {
namespace {

using Addresses = std::array<wire::IpAddress, 2>;
using Words = std::array<uint32_t, 8>;

EvName of_number(Plane plane, uint32_t number) {
  return {plane, std::bit_cast<decltype(EvName::value)>(Words{number})};
}

}  // namespace

EvName EvName::of(Plane plane, const wire::PathBits& bits, EvFormat format,
                  wire::EntropyOrder order) {
  if (format == EvFormat::kAddress) {
    return {plane, std::bit_cast<decltype(value)>(Addresses{bits.carrier, bits.segment})};
  }
  return of_number(
      plane, format == EvFormat::kPort ? bits.entropy.source_port : bits.entropy.joined(order));
}

wire::PathBits EvName::bits(EvFormat format, const Routing& routing) const {
  const uint32_t number = std::bit_cast<Words>(value)[0];
  if (format == EvFormat::kPort) return {{0, static_cast<uint16_t>(number)}};
  if (format == EvFormat::kPortAndLabel)
    return {wire::Entropy::split(number, routing.entropy_order)};
  // If the address follows the fabric's uSID plan, the entropy fields carry its uplinks, as those
  // of a generated EV do. The peer needs them to reply along the same path.
  const auto [carrier, segment] = std::bit_cast<Addresses>(value);
  return {entropy_of(usid_in(carrier, routing, 1), usid_in(carrier, routing, 2).index), carrier,
          segment};
}

EvEncapsulation EvName::outer_headers(EvFormat format) const {
  const auto [carrier, segment] = std::bit_cast<Addresses>(value);
  if (format != EvFormat::kAddress) return {};
  if (segment == wire::IpAddress{}) return {wire::Encapsulation::kSrv6};
  return {wire::Encapsulation::kSrv6WithSrh, static_cast<uint8_t>(segment == carrier ? 0 : 1)};
}

bool EvName::fits(EvFormat format) const {
  const uint32_t number = std::bit_cast<Words>(value)[0];
  if (format == EvFormat::kAddress) return std::bit_cast<Addresses>(value)[0].is_unicast();
  return *this == of_number(plane, format == EvFormat::kPort ? number & 0xFFFF : number);
}

std::optional<EvName> EvName::parse(std::string_view text) {
  if (text.size() < 4 || (text[0] | 0x20) != 'p' || text[1] < '0' || text[1] >= '0' + kMaxPlanes ||
      text[2] != '/') {
    return std::nullopt;
  }
  const auto plane = static_cast<Plane>(text[1] - '0');
  text.remove_prefix(3);
  if (text.find(':') == std::string_view::npos) {
    const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
    uint32_t number = 0;
    const auto [end, error] =
        std::from_chars(text.begin() + (is_hex ? 2 : 0), text.end(), number, is_hex ? 16 : 10);
    if (error != std::errc() || end != text.end()) return std::nullopt;
    return of_number(plane, number);
  }
  const size_t plus = text.find('+');
  const auto carrier = wire::IpAddress::parse(text.substr(0, plus));
  const auto segment = plus == std::string_view::npos
                           ? wire::IpAddress{}
                           : wire::IpAddress::parse(text.substr(plus + 1));
  if (!carrier || !segment) return std::nullopt;
  return EvName{plane, std::bit_cast<decltype(value)>(Addresses{*carrier, *segment})};
}

std::string EvName::to_string() const {
  if (fits(EvFormat::kPortAndLabel))
    return fmt::format("p{}/{:#010x}", plane, std::bit_cast<Words>(value)[0]);
  const auto text_of = [](const wire::IpAddress& address) {
    return (address.is_v4() ? "::ffff:" : "") + address.to_string();
  };
  const auto [carrier, segment] = std::bit_cast<Addresses>(value);
  return fmt::format("p{}/{}{}", plane, text_of(carrier),
                     segment == wire::IpAddress{} ? "" : "+" + text_of(segment));
}

}  // namespace mrc::path
