#include "mrc/init/init.hpp"

#include <unistd.h>

#include <array>
#include <filesystem>
#include <string>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/escape.hpp"
#include "base/files.hpp"
#include "base/network_interface.hpp"
#include "base/random.hpp"
#include "base/units.hpp"
#include "common/output.hpp"
#include "config/device_config.hpp"
#include "host/pci_device.hpp"
#include "mrc/shared/generated_config.hpp"
#include "mrc/shared/quoting.hpp"

namespace mrc::cli {
namespace {

// Makes up a unique local IPv6 address that is the same each time for one host and port. The hash
// includes the host's name, because cloned hosts share a machine id.
std::string unique_address(const std::string& port) {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  uint64_t hash = 0;
  for (const char letter : first_line_of("/etc/machine-id").value_or("") + name.data() + port)
    hash = mix(hash + static_cast<uint8_t>(letter));
  for (const uint8_t byte :
       NetworkInterface(port).ethernet_address().value_or(std::array<uint8_t, 6>{}))
    hash = mix(hash + byte);
  return fmt::format("fd00:6d:7263:1:{:x}:{:x}:{:x}:{:x}", hash >> 48, hash >> 32 & 0xFFFF,
                     hash >> 16 & 0xFFFF, hash & 0xFFFF);
}

std::string port_section(const std::string& port, const InitOptions& options) {
  std::string text = fmt::format("\n[[port]]\ndevice = {}\n", in_quotes(port));
  if (const auto address = config::parse_pci_address(port);
      address && !host::PciDevice("/", *address).is_ethernet()) {
    fmt::print(stderr, "mrc: this host has no Ethernet device at {}\n", *address);
  }
  for (const host::PciDevice& device : host::PciDevice::ethernet_devices("/")) {
    if (device.child("net") != port) continue;
    text += fmt::format("# That is the slow path, through the kernel. The fast one is \"{}\".\n",
                        device.address());
  }
  if (options.mtu != 0) text += fmt::format("mtu = {}\n", options.mtu);
  if (options.vlan != 0) text += fmt::format("vlan = {}\n", options.vlan);
  return text;
}

}  // namespace

int init(const InitOptions& options) {
  if (options.ports.size() > path::kMaxPlanes) {
    throw Error(EINVAL, "a device has at most {} planes, so name at most that many ports",
                path::kMaxPlanes);
  }
  const std::string address =
      options.address.empty() ? unique_address(options.ports.at(0)) : options.address;
  std::string text = fmt::format(
      "# One [[port]] per plane, in the same order on every host. `mrc doctor` checks this file.\n"
      "[device]\naddress = {}\nrouting = {}\n",
      in_quotes(address), in_quotes(options.routing));
  for (const std::string& port : options.ports) text += port_section(port, options);
  parse_generated_config(text, {{"device", "each port"},
                                {"address", "--address"},
                                {"routing", "--routing"},
                                {"mtu", "--mtu"},
                                {"vlan", "--vlan"}});

  std::string path =
      options.output.empty() ? environment("MRC_CONFIG").value_or("default") : options.output;
  if (path == "default") path = config::kSystemConfig;
  if (path == "-") {
    fmt::print("{}", text);
    return 0;
  }
  if (!options.force && access(path.c_str(), F_OK) == 0) {
    throw Error(EINVAL, "{} exists; pass --force to replace it, or --config FILE for another",
                path);
  }
  try {
    replace_output_file(std::filesystem::absolute(path), text);
  } catch (const Error& error) {
    throw Error(EIO, "{}; pass --config FILE for another place{}", error.what(),
                geteuid() == 0 ? "" : ", or run as root");
  }
  const std::string shown = escape_controls(path);
  fmt::print("Wrote {}, with the address {}. Next: mrc doctor{}\n", shown, escape_controls(address),
             path == config::kSystemConfig ? "" : " --config " + shown);
  return 0;
}

}  // namespace mrc::cli
