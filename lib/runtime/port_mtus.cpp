#include "runtime/port_mtus.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <optional>
#include <string>
#include <thread>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/network_interface.hpp"
#include "base/units.hpp"
#include "host/pci_device.hpp"
#include "runtime/driver.hpp"

namespace mrc::runtime {
namespace {

using config::DeviceConfig;
using config::PortConfig;

constexpr Duration kLongestProbe = 60s;

// A port's MTU depends on the MTU that the config asks for, so the file's name includes that too.
std::filesystem::path mtu_file(const DeviceConfig& config, const PortConfig& port) {
  return private_directory() /
         fmt::format("mtu.{}.{}.{}", port.name(), port.mtu, config.header_bytes());
}

std::optional<uint64_t> known_mtu(const DeviceConfig& config, const PortConfig& port) {
  if (port.kind != PortConfig::Kind::kPci) return port.mtu;
  // A NIC that DPDK shares with the kernel, such as a ConnectX, keeps the kernel's MTU.
  const NetworkInterface interface(host::PciDevice("/", port.name()).child("net"));
  if (const auto mtu = interface.mtu()) return mtu;
  return config::parse_count(first_line_of(mtu_file(config, port)).value_or(""));
}

void run_probe() {
  std::string program = beside_libmrc("mrc-probe-ports");
  const std::array<char*, 2> arguments{program.data(), nullptr};
  pid_t child = 0;
  if (const int error =
          posix_spawn(&child, program.c_str(), nullptr, nullptr, arguments.data(), environ)) {
    throw Error(error, "cannot run {}: {}; install mrc again", program, errno_text(error));
  }
  // The application may reap the child first, which also ends the wait.
  const Instant deadline = std::chrono::steady_clock::now() + kLongestProbe;
  while (waitpid(child, nullptr, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) {
      kill(child, SIGKILL);
      throw Error(ETIMEDOUT, "the ports did not start within {:g} s; run mrc doctor",
                  to_seconds(kLongestProbe));
    }
    std::this_thread::sleep_for(2ms);
  }
}

}  // namespace

void record_port_mtus(const DeviceConfig& config, const engine::Nic& nic) {
  try {
    for (path::Plane plane = 0; plane < config.planes(); ++plane) {
      if (const PortConfig& port = config.ports[plane]; port.kind == PortConfig::Kind::kPci)
        replace_file(mtu_file(config, port), fmt::format("{}\n", nic.info(plane).mtu));
    }
  } catch (const Error& error) {
    log::debug(error.what());  // The ports work without the file.
  }
}

uint32_t expected_path_mtu(const DeviceConfig& config) {
  DeviceConfig expected = config;
  try {
    const auto is_known = [&](const PortConfig& port) {
      return known_mtu(config, port).has_value();
    };
    if (!std::ranges::all_of(config.ports, is_known)) run_probe();
    for (PortConfig& port : expected.ports) {
      port.mtu = static_cast<uint32_t>(
          std::clamp<uint64_t>(known_mtu(config, port).value_or(port.mtu),
                               wire::kMinPathMtu + config.header_bytes(), port.mtu));
    }
  } catch (const Error& error) {
    log::warn(fmt::format("the ports' MTU is not known before they start: {}", error.what()));
  }
  return expected.largest_path_mtu();
}

}  // namespace mrc::runtime
