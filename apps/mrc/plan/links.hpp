// The links (cables) of a fabric that `mrc plan` lays out: the IP addresses of each link's two
// ends, and the names of the switches' ports. Host configs and switch configs both take them from
// here, and so they agree.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fabric/fabric.hpp"

namespace mrc::cli {

// The switches' software, which decides the form of their configs: the FRR routing suite on Linux,
// SONiC, or Linux alone.
enum class SwitchFormat : uint8_t { kFrr, kSonic, kLinux };

// The upper end of a link is the end that is farther from the hosts.
struct LinkAddresses {
  wire::IpAddress upper;
  wire::IpAddress lower;
  unsigned prefix_length;
};

// FRR and Linux switches have the same link-local addresses on every link. SONiC installs no prefix
// that overlaps another port's, so there each link has a subnet of its own.
LinkAddresses link_addresses(fabric::Cable cable, SwitchFormat format);

// The dummy interface to which FRR attaches a uN SID, which is the switch's own SRv6 address. FRR
// fixes the interface's name.
constexpr std::string_view kSidInterface = "sr0";

// The names of a switch's ports. Ports count from 0, downlinks first.
class PortNames {
 public:
  // `pattern` (--interface) is a name in which {} stands for a number, as in "swp{}", or is empty
  // for the format's usual names. The number is the port's index times `stride` (--stride). The
  // stride defaults to 1, except that SONiC's usual names step by the lanes of a port. Throws an
  // Error unless the names are plain interface names, which need no quoting in a shell script, an
  // FRR command or a SONiC key.
  PortNames(const fabric::Fabric& fabric, SwitchFormat format, const std::string& pattern,
            std::optional<uint32_t> stride);

  std::string of(uint32_t port) const;

 private:
  std::string before_number_;
  std::string after_number_;
  uint32_t stride_;
};

}  // namespace mrc::cli
