#include "mrc/doctor/doctor.hpp"

#include <sys/utsname.h>

#include <array>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/escape.hpp"
#include "base/files.hpp"
#include "common/output.hpp"
#include "host/pci_device.hpp"
#include "mrc/doctor/live_checks.hpp"
#include "mrc/shared/other_devices.hpp"
#include "ports/shared/attachment.hpp"
#include "ports/shared/served_nic.hpp"

namespace mrc::cli {
namespace {

using Verdict = host::Finding::Verdict;

class Examination {
 public:
  void add(const std::vector<host::Finding>& findings) {
    constexpr std::array kLabels{"ok", "WARN", "FAIL"};
    for (const host::Finding& finding : findings) {
      const auto verdict = static_cast<size_t>(finding.verdict);
      ++counts_.at(verdict);
      say(fmt::format("{:4}  {:11}  {}\n", kLabels.at(verdict), finding.subject,
                      escape_controls(finding.text)));
      if (!finding.remedy.empty())
        say(fmt::format("{:19}-> {}\n", "", escape_controls(finding.remedy)));
    }
  }
  void sum_up() {
    say(fmt::format("\n{} ok, {} warnings, {} failures\n", counts_[0], counts_[1], counts_[2]));
  }
  bool failed() const { return counts_[2] > 0; }
  const std::string& text() const { return text_; }

 private:
  void say(const std::string& line) {
    fmt::print("{}", line);
    flush_output();
    text_ += line;
  }

  std::array<unsigned, 3> counts_{};
  std::string text_;
};

// Runs every check, and returns the exit status.
int examine(Examination& examination, const std::optional<wire::IpAddress>& peer) {
  config::DeviceConfig config;
  try {
    config = config::current_device_config();
  } catch (const Error& error) {
    examination.add({{Verdict::kFailure, "config", error.what(),
                      "correct the config, or write it anew: mrc init --force PORT..."}});
    return 2;
  }
  const auto path = config::config_path();
  examination.add(
      {{Verdict::kOk, "config",
        path ? fmt::format("{}: {} on {} planes", *path, config.transport.address.to_string(),
                           config.ports.size())
             : "there is none, so mrc0 is a link within this host; mrc init writes one"}});

  const host::Host host = host::Host::current();
  // A client of the server needs nothing of the host.
  if (path && sharing::is_served(config)) {
    examination.add({{Verdict::kOk, "ports",
                      "mrc serve has them, at " + sharing::server_socket_of(config).string()}});
  } else {
    examination.add(host::check_set_up(host, config));
  }
  if (!examination.failed()) examination.add(check_running_ports(config, peer));
  examination.add(host::check_tuning(host, config));
  if (path && !peer && !examination.failed()) {
    examination.add({{Verdict::kWarning, "peer", "it is not shown that frames reach another host",
                      "run mrc_write_bw there, and meanwhile here: mrc doctor --peer ADDRESS"}});
  }
  return examination.failed() ? 1 : 0;
}

std::string describe_host() {
  utsname system{};
  uname(&system);
  std::string text = fmt::format("mrc {} on {} {} {}\n", MRC_VERSION, system.sysname,
                                 system.release, system.machine);
  text += fmt::format("kernel arguments: {}\ncores: {}\nNUMA nodes: {}\n",
                      first_line_of("/proc/cmdline").value_or("?"),
                      first_line_of("/sys/devices/system/cpu/online").value_or("?"),
                      first_line_of("/sys/devices/system/node/online").value_or("?"));
  for (const host::PciDevice& device : host::PciDevice::ethernet_devices("/")) {
    text += fmt::format("{} {}:{} driver={} interface={} group={} node={} link={} x{}\n",
                        device.address(), device.attribute("vendor"), device.attribute("device"),
                        device.kernel_driver(), device.child("net"), device.iommu_group(),
                        device.attribute("numa_node"), device.attribute("current_link_speed"),
                        device.attribute("current_link_width"));
  }
  return text;
}

std::string config_text() {
  constexpr size_t kMostShown = 64 << 10;
  std::string text(kMostShown, '\0');
  std::ifstream file(config::config_path().value_or(""));
  text.resize(static_cast<size_t>(file.read(text.data(), kMostShown).gcount()));
  return text;
}

}  // namespace

int doctor(const DoctorOptions& options) {
  const auto peer = wire::IpAddress::parse(options.peer);
  if (!options.peer.empty() && !peer) {
    throw Error(EINVAL,
                "--peer: '{}' is not an IP address; give the `address` of the peer's config",
                options.peer);
  }
  mention_other_devices();
  Examination examination;
  const int status = examine(examination, peer);
  examination.sum_up();
  if (options.report) {
    const std::string path = options.report->empty() ? "mrc-report.txt" : *options.report;
    write_output_file(path, fmt::format("== Host\n{}\n== Config\n{}\n== Checks\n{}",
                                        describe_host(), config_text(), examination.text()));
    fmt::print("Wrote {}\n", escape_controls(path));
  }
  return status;
}

}  // namespace mrc::cli
