#include "mrc/plan/links.hpp"

#include <fmt/format.h>
#include <net/if.h>

#include <algorithm>
#include <bit>
#include <cctype>

#include "base/error.hpp"

namespace mrc::cli {
namespace {

// SONiC numbers a port by its first SerDes lane. The lane count depends on the platform, so this
// returns the commonest count: 4, or 8 from 400G, but no more than fit on an ASIC of 512 lanes.
uint32_t usual_lanes_per_port(const fabric::Fabric& fabric) {
  constexpr uint32_t kAsicLanes = 512;
  return std::clamp(std::bit_floor(kAsicLanes / fabric.topology.radix), 1U,
                    fabric.bits_per_second >= 400e9 ? 8U : 4U);
}

void check_port_name(const std::string& name, const std::string& pattern, SwitchFormat format) {
  const std::string_view punctuation = format == SwitchFormat::kSonic ? "_-.+@/" : "_-.+@";
  const bool plain = std::all_of(name.begin(), name.end(), [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           punctuation.find(letter) != std::string_view::npos;
  });
  if (!plain || std::isalpha(static_cast<unsigned char>(name.front())) == 0) {
    throw Error(EINVAL,
                "--interface: '{}' gives no interface name; begin with a letter, and use letters, "
                "digits, any of {} and one {{}} for the port's number, as in 'swp{{}}'",
                pattern, punctuation);
  }
  if (name.size() >= IFNAMSIZ) {
    throw Error(EINVAL,
                "--interface: '{}' gives {}, but an interface name has at most {} characters; "
                "shorten the pattern",
                pattern, name, IFNAMSIZ - 1);
  }
  if (name == kSidInterface) {
    throw Error(EINVAL,
                "--interface: '{}' gives {}, which is the interface that holds the switch's SIDs; "
                "give the ports other names",
                pattern, name);
  }
}

}  // namespace

LinkAddresses link_addresses(fabric::Cable cable, SwitchFormat format) {
  const auto ends = [](const std::string& subnet, unsigned prefix_length) {
    return LinkAddresses{wire::IpAddress::parse(subnet + "1").value(),
                         wire::IpAddress::parse(subnet + "2").value(), prefix_length};
  };
  if (format != SwitchFormat::kSonic) return ends("fe80::", 64);
  // The subnet spells out the link's lower end, so a host keeps its addresses as the fabric grows.
  const auto [tier, plane, index] = cable.lower;
  return ends(fmt::format("fd00:6d:7263:1{:x}{:x}:{:x}:{:x}:{:x}:", unsigned{plane},
                          static_cast<unsigned>(tier), index >> 16, index & 0xFFFF, cable.uplink),
              126);
}

PortNames::PortNames(const fabric::Fabric& fabric, SwitchFormat format, const std::string& pattern,
                     std::optional<uint32_t> stride)
    : before_number_(format == SwitchFormat::kLinux ? "eth" : "Ethernet"),
      stride_(stride.value_or(
          format == SwitchFormat::kSonic && pattern.empty() ? usual_lanes_per_port(fabric) : 1)) {
  if (pattern.empty()) return;
  const size_t mark = pattern.find("{}");
  before_number_ = pattern.substr(0, mark);
  if (mark != std::string::npos) after_number_ = pattern.substr(mark + 2);
  check_port_name(of(0), pattern, format);
  check_port_name(of(fabric.topology.radix - 1), pattern, format);
}

std::string PortNames::of(uint32_t port) const {
  return fmt::format("{}{}{}", before_number_, port * stride_, after_number_);
}

}  // namespace mrc::cli
