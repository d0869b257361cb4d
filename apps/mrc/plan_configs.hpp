// The configs that `mrc plan` writes. All cables are numbered alike, with link-local addresses.
#pragma once

#include <string>
#include <vector>

#include "fabric/fabric.hpp"

namespace mrc::cli {

constexpr const char* kUpperEnd = "fe80::1";
constexpr const char* kLowerEnd = "fe80::2";

// `ports` are the host's devices; with none, it plugs into `mrc switch`.
std::string node_config(const fabric::Fabric& fabric, uint32_t host,
                        const std::vector<std::string>& ports);

// The memif socket of `mrc switch` for a host's port.
std::string switch_socket(fabric::Node host);

enum class SwitchFormat : uint8_t { kFrr, kSonic, kLinux };
// `interface` names a port, with {} for its number; empty for the format's usual names.
std::string switch_config(const fabric::Fabric& fabric, fabric::Node node, SwitchFormat format,
                          const std::string& interface);

// The block and then these.
std::string usid_prefix(const fabric::Fabric& fabric, path::Usid usid);
// For a config file. JSON's escapes are TOML's too.
std::string in_quotes(const std::string& text);

}  // namespace mrc::cli
