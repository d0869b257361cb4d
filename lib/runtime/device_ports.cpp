#include "runtime/device_ports.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "base/units.hpp"
#include "engine/exchange.hpp"
#include "host/checks.hpp"
#include "ports/ring/ring_nic.hpp"
#include "ports/shared/served_nic.hpp"
#include "ports/shared/shared_interfaces.hpp"
#include "runtime/driver.hpp"
#include "runtime/port_mtus.hpp"
#include "runtime/secret.hpp"

namespace mrc::runtime {
namespace {

// DPDK seldom says what is wrong with the host, so the host checks supply the error message. Most
// checks are consulted only after a failure. The PCI, permissions and memlock checks come first,
// because a driver that is denied its device or its DMA memory carries on with a dead port.
std::unique_ptr<engine::Nic> open_or_explain(const NicRequest& request,
                                             const void* in_libmrc = nullptr) {
  const auto findings = host::check_set_up(host::Host::current(), request.config);
  const auto refuse_for = [&](std::optional<std::string_view> subject) {
    for (const host::Finding& finding : findings) {
      if (finding.verdict != host::Finding::Verdict::kFailure ||
          finding.subject != subject.value_or(finding.subject))
        continue;
      throw Error(finding.subject == "PCI" ? EINVAL : ENODEV, "{}. To mend it: {}", finding.text,
                  finding.remedy);
    }
  };
  for (const char* subject : {"PCI", "permissions", "memlock"}) refuse_for(subject);
  try {
    return open_nic(request, in_libmrc);
  } catch (const Error& error) {
    log::debug(error.what());
    if (error.code() != EINVAL) refuse_for(std::nullopt);
    throw;
  }
}

uint64_t fault_seed() {
  const auto text = environment("MRC_FAULT_SEED");
  if (!text) return secret() >> 32;
  const auto seed = config::parse_count(*text);
  if (!seed) throw Error(EINVAL, "MRC_FAULT_SEED is '{}'; it must be a whole number", *text);
  return *seed;
}

}  // namespace

DevicePorts::DevicePorts(config::DeviceConfig& config)
    : config_(config),
      faults_(config::parse_faults(environment("MRC_FAULT").value_or(""), config.ports.size())),
      fault_seed_(fault_seed()) {}

unsigned DevicePorts::descriptors_needed() const {
  // The EAL keeps five descriptors. The control socket and the files that are read need the rest.
  constexpr unsigned kForDevice = 8;
  // A memif server has its listener, a connection, the shared memory and two eventfds.
  constexpr unsigned kForDpdkPort = 5;
  constexpr unsigned kForKernelPort = 2;
  // The default device needs only the link's file, the control socket and a file that is read.
  constexpr unsigned kForDefaultDevice = 4;
  if (config_.ports[0].kind == config::PortConfig::Kind::kRing) return kForDefaultDevice;
  // Shared interfaces also have a link's file, and a descriptor that watches their sockets.
  unsigned needed = kForDevice + (config_.has_only_kernel_interfaces() ? 2 : 0);
  for (const config::PortConfig& port : config_.ports)
    needed +=
        port.kind == config::PortConfig::Kind::kKernelInterface ? kForKernelPort : kForDpdkPort;
  return needed;
}

void DevicePorts::check_descriptor_limit() const {
  if (rlimit limit{};
      getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_max < descriptors_needed())
    check_descriptors();
}

void DevicePorts::check_descriptors() const {
  const unsigned needed = descriptors_needed();
  // The EAL raises the soft limit to the hard limit anyway, but only after it has opened some.
  if (rlimit limit{}; free_descriptors(needed) < needed && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  require_descriptors(needed, "starting the ports");
}

void DevicePorts::open_capture_file() {
  auto path = environment("MRC_PCAP");
  if (!path) return;
  if (const size_t at = path->find("{pid}"); at != std::string::npos)
    path->replace(at, 5, std::to_string(getpid()));
  capture_ = std::make_unique<engine::CaptureFile>(
      *path, std::chrono::system_clock::now().time_since_epoch() -
                 std::chrono::steady_clock::now().time_since_epoch());
}

size_t DevicePorts::frames_held() const {
  size_t frames = size_t{config_.engines() - 1} * engine::HandOverRing::kCapacity;
  for (const config::Faults& faults : faults_) frames += faults.frames_held();
  return frames;
}

void DevicePorts::open(const ring::LocalLink* link) {
  if (link != nullptr)
    return use(ring::open_nic(config_, *link, frames_held(), static_cast<uint32_t>(secret())));
  if (auto served = sharing::attach_to_server(config_, frames_held()))
    return use(std::move(served));
  const auto open_ports = [this](std::optional<unsigned> range) {
    return open_or_explain({.config = config_, .extra_frames = frames_held(), .qp_range = range});
  };
  use(config_.has_only_kernel_interfaces()
          ? sharing::share_interfaces(config_, secret(), open_ports)
          : open_ports(std::nullopt));
}

void DevicePorts::open_for_server(unsigned threads, const void* in_libmrc) {
  use(open_or_explain({.config = config_, .extra_frames = frames_held(), .port_threads = threads},
                      in_libmrc));
}

void DevicePorts::use(std::unique_ptr<engine::Nic> nic) {
  nic_ = std::move(nic);
  nic_->maintain(std::chrono::steady_clock::now());
  record_port_mtus(config_, *nic_);
  for (path::Plane plane = 0; plane < config_.planes(); ++plane)
    config_.ports[plane].mtu = info(plane).mtu;
  fault_epoch_ = std::make_unique<engine::FaultEpoch>(config_.transport.dialect);
}

void DevicePorts::flush_capture() {
  if (capture_) capture_->flush();
}

void DevicePorts::abandon_capture() {
  if (capture_) capture_->abandon();
}

// A PCI port whose link is still training reports no speed yet.
double DevicePorts::assumed_speed_mbps(path::Plane plane) const {
  const uint32_t reported = speed_mbps(plane);
  const bool is_pci = config_.ports[plane].kind == config::PortConfig::Kind::kPci;
  return reported == 0 && is_pci ? 100e3 : reported;
}

transport::Settings DevicePorts::transport_settings() const {
  transport::Settings settings = config_.transport;
  double megabits = 0;
  for (path::Plane plane = 0; plane < config_.planes(); ++plane) {
    const config::PortConfig& port = config_.ports[plane];
    settings.port_mtu = std::min(settings.port_mtu, port.mtu);
    settings.links.push_back(
        {port.next_hop.value_or(wire::MacAddress::broadcast()), info(plane).mac, port.vlan});
    megabits += assumed_speed_mbps(plane);
  }
  settings.sharing = nic_->sharing();
  settings.largest_path_mtu = config_.largest_path_mtu();
  if (megabits > 0) settings.congestion.bytes_per_second = megabits * 1e6 / 8;
  return settings;
}

std::vector<engine::Port*> DevicePorts::wrap_for_engine(unsigned engine) {
  std::vector<engine::Port*> ports;
  for (path::Plane plane = 0; plane < config_.planes(); ++plane)
    ports.push_back(&wrap(engine, plane));
  return ports;
}

engine::Port& DevicePorts::wrap(unsigned engine, path::Plane plane) {
  engine::Port* port = &nic_->port(engine, plane);
  if (faults_[plane].any()) {
    // The ends of a link may be given one seed, and must not fail in step.
    const uint64_t seed = mix(fault_seed_) + engine * path::kMaxPlanes + plane +
                          mix(config_.transport.address.bytes.back());
    wrappers_.push_back(std::make_unique<engine::FaultPort>(*port, pool(engine), faults_[plane],
                                                            *fault_epoch_, seed));
    port = wrappers_.back().get();
  }
  if (capture_) {
    wrappers_.push_back(std::make_unique<engine::CapturePort>(*port, *capture_));
    port = wrappers_.back().get();
  }
  return *port;
}

// DPDK vdevs, such as memif, are skipped, because their full ring holds the sender back and drops
// nothing.
Duration DevicePorts::ring_fill_time() const {
  Duration shortest = Duration::max();
  for (path::Plane plane = 0; plane < config_.planes(); ++plane) {
    const config::PortConfig& port = config_.ports[plane];
    const double megabits = assumed_speed_mbps(plane);
    if (port.kind == config::PortConfig::Kind::kVirtual || megabits == 0) continue;
    const double ring_bits = 8.0 * port.receive_descriptors * config_.largest_path_mtu();
    shortest = std::min(shortest, from_seconds(ring_bits / (megabits * 1e6)));
  }
  return shortest;
}

Duration DevicePorts::maintain(Instant now, const std::function<void()>& stop_engines) {
  constexpr Duration kCaptureFlushInterval = 20ms;
  flush_capture();
  const Duration interval = nic_->maintain(now, stop_engines);
  return capture_ ? std::min(interval, kCaptureFlushInterval) : interval;
}

}  // namespace mrc::runtime
