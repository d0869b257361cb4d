// The host checks for problems that keep a port from starting: driver binding, the IOMMU,
// permissions, firmware files, hugepages and the limit on locked memory.
#include <fmt/ranges.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/network_interface.hpp"
#include "host/checks.hpp"
#include "host/pci_device.hpp"

namespace mrc::host {
namespace {

constexpr const char* kNoIommuMode = "sys/module/vfio/parameters/enable_unsafe_noiommu_mode";

std::string bind_command(const PciDevice& device, std::string_view driver = "vfio-pci") {
  return fmt::format(
      "modprobe {2}; cd /sys/bus/pci; echo {2} >devices/{0}/driver_override; {1}echo {0} "
      ">drivers_probe",
      device.address(),
      device.kernel_driver().empty()
          ? ""
          : fmt::format("echo {0} >devices/{0}/driver/unbind; ", device.address()),
      driver);
}

// x86 has a CPU flag that shows a hypervisor. On other processors the system vendor's name shows
// it.
bool has_hypervisor() {
#if defined(__x86_64__)
  std::array<unsigned, 4> registers{};
  __get_cpuid(1, &registers[0], &registers[1], &registers[2], &registers[3]);
  return registers[2] >> 31 != 0;
#else
  const std::string vendor = first_line_of("/sys/class/dmi/id/sys_vendor").value_or("");
  return vendor == "Amazon EC2" || vendor == "Google" || vendor == "Microsoft Corporation" ||
         vendor == "QEMU";
#endif
}

class SetUpChecks {
 public:
  SetUpChecks(const Host& host, const config::DeviceConfig& config)
      : host_(host), config_(config) {}

  std::vector<Finding> run() {
    uint64_t descriptors = 0;
    for (const config::PortConfig& port : config_.ports) {
      if (port.kind == config::PortConfig::Kind::kKernelInterface) check_interface(port.device);
      if (port.kind != config::PortConfig::Kind::kPci) continue;
      check_pci(port);
      descriptors += port.receive_descriptors + port.transmit_descriptors + 1024;
    }
    if (descriptors > 0) {
      constexpr uint64_t kPerBuffer = 10 << 10;  // A buffer takes this much at an MTU of 9000.
      const uint64_t megabytes = 32 + (descriptors * config_.engines() * kPerBuffer >> 20);
      check_hugepages(megabytes);
      check_locked_memory(megabytes);
    }
    return std::move(findings_);
  }

 private:
  void pass(std::string subject, std::string text) {
    findings_.push_back({Finding::Verdict::kOk, std::move(subject), std::move(text)});
  }
  void fail(std::string subject, std::string text, std::string remedy) {
    findings_.push_back(
        {Finding::Verdict::kFailure, std::move(subject), std::move(text), std::move(remedy)});
  }

  void check_interface(const std::string& name) {
    if (!host_.may_use_raw_sockets) {
      fail("permissions", fmt::format("{} needs CAP_NET_RAW, which this process lacks", name),
           "run as root, or: setcap cap_net_raw,cap_net_admin+ep PROGRAM");
    }
    const NetworkInterface interface(name);
    if (interface.index() && !interface.is_enabled()) {
      findings_.push_back({Finding::Verdict::kWarning, "interface", name + " is down",
                           fmt::format("ip link set {} up", name)});
    }
  }

  void check_pci(const config::PortConfig& port) {
    const PciDevice device(host_.root, port.name());
    if (!device.is_ethernet()) {
      std::vector<std::string> others;
      for (const PciDevice& other : PciDevice::ethernet_devices(host_.root))
        others.push_back(other.address());
      return fail("PCI", fmt::format("there is no Ethernet device at {}", device.address()),
                  others.empty() ? "this host has none; name a kernel interface"
                                 : fmt::format("name one of {}", fmt::join(others, ", ")));
    }
    if (device.is_mellanox()) return check_mlx5(device);
    // vfio-pci binds no device without an IOMMU or the no-IOMMU mode, so the IOMMU is checked
    // before the binding.
    if (device.kernel_driver() == "igb_uio" || device.kernel_driver() == "uio_pci_generic") {
      check_uio(device);
    } else if (host_.is_virtual_machine && !vfio_can_take(device)) {
      advise_virtual_machine(device);
    } else {
      check_iommu(device);
      check_binding(device);
    }
    if (device.is_intel_e800() && port.device.find("safe-mode-support=1") == std::string::npos)
      check_ddp();
  }

  void check_binding(const PciDevice& device) {
    const std::string driver = device.kernel_driver();
    if (driver == "vfio-pci") return pass("binding", device.address() + " is bound to vfio-pci");
    fail("binding",
         fmt::format("{} is bound to {}, not to vfio-pci", device.address(),
                     driver.empty() ? "no driver" : driver),
         bind_command(device));
  }

  void check_uio(const PciDevice& device) {
    pass("binding", fmt::format("{} is bound to {}", device.address(), device.kernel_driver()));
    if (device.attribute("iommu_group/type").starts_with("DMA")) {
      fail("IOMMU",
           fmt::format("{} is behind an IOMMU, which {} cannot program", device.address(),
                       device.kernel_driver()),
           bind_command(device));
    }
    check_access("dev/" + device.child("uio"));
    check_physical_addresses(device);
  }

  void check_physical_addresses(const PciDevice& device) {
    if (host_.may_see_physical_addresses) return;
    fail("permissions",
         fmt::format("{} uses no IOMMU, so DPDK needs physical addresses, which only root can read",
                     device.address()),
         "run as root");
  }

  bool is_in_no_iommu_mode() const { return first_line_of(host_.root / kNoIommuMode) == "Y"; }

  bool vfio_can_take(const PciDevice& device) const {
    return !device.iommu_group().empty() || is_in_no_iommu_mode();
  }

  // Most cloud instances have no IOMMU, and no firmware settings in which to enable one. Not every
  // kernel has VFIO's no-IOMMU mode: Debian 12's lacks it, which shows once the module is loaded.
  void advise_virtual_machine(const PciDevice& device) {
    const auto fail_with = [&](std::string_view way, std::string remedy) {
      fail("IOMMU",
           fmt::format("{} is in no IOMMU group, so it needs {}; the NIC can then reach all memory",
                       device.address(), way),
           std::move(remedy));
    };
    if (first_line_of(host_.root / kNoIommuMode)) {
      fail_with("VFIO's no-IOMMU mode", fmt::format("echo 1 >/{}", kNoIommuMode));
    } else if (!std::filesystem::exists(host_.root / "sys/module/vfio")) {
      fail_with("VFIO's no-IOMMU mode or a UIO driver, and the next run will say which",
                "modprobe vfio");
    } else if (device.attribute("irq") != "0") {
      fail_with("uio_pci_generic", bind_command(device, "uio_pci_generic"));
    } else {
      // uio_pci_generic needs a legacy interrupt, which virtual functions and ENA lack.
      fail_with("igb_uio, from the package dpdk-kmods-dkms", bind_command(device, "igb_uio"));
    }
  }

  void check_without_iommu(const PciDevice& device) {
    if (is_in_no_iommu_mode())
      return pass("IOMMU", "there is none, and VFIO is in its no-IOMMU mode");
    fail("IOMMU", device.address() + " is in no IOMMU group, so the IOMMU is off",
         "enable VT-d or AMD-Vi in the firmware, add intel_iommu=on iommu=pt to "
         "GRUB_CMDLINE_LINUX in /etc/default/grub, then: update-grub; reboot");
  }

  void check_iommu(const PciDevice& device) {
    const std::string group = device.iommu_group();
    if (group.empty()) return check_without_iommu(device);
    for (const PciDevice& other : device.others_in_iommu_group()) {
      const std::string driver = other.kernel_driver();
      if (driver.empty() || driver == "vfio-pci" || driver == "pci-stub" || driver == "pcieport")
        continue;
      return fail("IOMMU",
                  fmt::format("{} shares group {} with {}, which {} holds", device.address(), group,
                              other.address(), driver),
                  bind_command(other));
    }
    pass("IOMMU", fmt::format("{} is in group {}", device.address(), group));
    if (device.kernel_driver() != "vfio-pci") return;
    const bool unsafe_mode =
        access((host_.root / "dev/vfio" / ("noiommu-" + group)).c_str(), F_OK) == 0;
    check_access(fmt::format("dev/vfio/{}{}", unsafe_mode ? "noiommu-" : "", group));
    if (unsafe_mode) check_physical_addresses(device);
  }

  void check_access(const std::string& node) {
    if (access((host_.root / node).c_str(), R_OK | W_OK) == 0)
      return pass("permissions", "/" + node + " can be opened");
    fail("permissions", fmt::format("/{} cannot be opened: {}", node, errno_text()),
         fmt::format("chown {} /{}", getuid(), node));
  }

  // DPDK shares a ConnectX NIC with the kernel's driver, and reaches the NIC through verbs.
  void check_mlx5(const PciDevice& device) {
    const std::string address = device.address();
    if (device.kernel_driver() != "mlx5_core") {
      return fail(
          "binding", address + " is a ConnectX, which must stay bound to mlx5_core",
          fmt::format("modprobe mlx5_core; cd /sys/bus/pci; echo >devices/{0}/driver_override; "
                      "echo {0} >devices/{0}/driver/unbind; echo {0} >drivers_probe",
                      address));
    }
    const std::string node = device.child("infiniband_verbs");
    if (node.empty())
      return fail("binding", address + " has no verbs device for DPDK",
                  "modprobe -a mlx5_ib ib_uverbs");
    pass("binding", address + " is bound to mlx5_core");
    check_access("dev/infiniband/" + node);
    check_interface(device.child("net"));

    const std::string port = "infiniband/" + device.child("infiniband") + "/ports/1/";
    if (device.attribute(port + "link_layer") == "InfiniBand") {
      return fail(
          "mlx5", address + " is in InfiniBand mode",
          fmt::format("mstconfig -d {} set LINK_TYPE_P1=ETH LINK_TYPE_P2=ETH; reboot", address));
    }
    const bool roce = !device.attribute(port + "gid_attrs/types/0").empty();
    if (roce && config_.transport.dialect.udp_port == wire::kRoceUdpPort) {
      return fail("mlx5", address + " has RoCE on, which keeps UDP port 4791 from MRC",
                  fmt::format("use another udp_port, or: devlink dev param set pci/{0} name "
                              "enable_roce value false "
                              "cmode driverinit; devlink dev reload pci/{0}",
                              address));
    }
    pass("mlx5", fmt::format("{} has RoCE {}", address,
                             roce ? "on, on another UDP port than ours" : "off"));
  }

  void check_ddp() {
    for (const char* directory :
         {"lib/firmware/updates/intel/ice/ddp", "lib/firmware/intel/ice/ddp"}) {
      const auto path = host_.root / directory / "ice.pkg";
      if (access(path.c_str(), R_OK) == 0 || access((path.string() + ".xz").c_str(), R_OK) == 0) {
        return pass("ice", fmt::format("the NIC's DDP package is in /{}", directory));
      }
      if (access((path.string() + ".zst").c_str(), R_OK) == 0) {
        return fail("ice", "the NIC's DDP package is compressed with zstd, which DPDK may not read",
                    fmt::format("zstd -df /{0}/ice.pkg.zst -o /{0}/ice.pkg", directory));
      }
    }
    fail("ice", "the NIC's DDP package, /lib/firmware/intel/ice/ddp/ice.pkg, is missing",
         "apt install firmware-misc-nonfree (Debian 13: firmware-intel-misc; Ubuntu: "
         "linux-firmware)");
  }

  void check_hugepages(uint64_t megabytes) {
    const auto pools = host_.root / "sys/kernel/mm/hugepages";
    const auto count = [&](const std::string& pool, const char* name) {
      return std::strtoull(first_line_of(pools / pool / name).value_or("0").c_str(), nullptr, 10);
    };
    uint64_t free = 0;
    for (const std::string& pool : names_in(pools)) {  // A name looks like "hugepages-2048kB".
      free +=
          count(pool, "free_hugepages") * std::strtoull(&pool[pool.find('-') + 1], nullptr, 10) >>
          10;
    }
    const std::string text =
        fmt::format("{} MiB of hugepages are free, and the ports need up to {}", free, megabytes);
    if (free >= megabytes) return pass("hugepages", text);
    fail("hugepages", text,
         fmt::format(
             "echo {} >/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages",
             count("hugepages-2048kB", "nr_hugepages") + std::max<uint64_t>(megabytes, 256)));
  }

  void check_locked_memory(uint64_t megabytes) {
    const uint64_t limit = host_.locked_memory_limit >> 20;
    if (host_.may_lock_any_memory || limit >= megabytes)
      return pass("memlock", "the ports' memory may be pinned");
    fail("memlock",
         fmt::format("`ulimit -l` allows {} MiB to be pinned, and the ports need up to {}", limit,
                     megabytes),
         "prlimit --memlock=unlimited --pid $$ (for good: `* - memlock unlimited` in "
         "/etc/security/limits.conf)");
  }

  const Host& host_;
  const config::DeviceConfig& config_;
  std::vector<Finding> findings_;
};

}  // namespace

Host Host::current() {
  rlimit locked{};
  getrlimit(RLIMIT_MEMLOCK, &locked);
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> capabilities{};
  syscall(SYS_capget, &header, capabilities.data());
  const auto has = [&](int capability) {
    return (capabilities[0].effective >> capability & 1) != 0;
  };
  return {"/",
          locked.rlim_cur,
          has(CAP_IPC_LOCK),
          has(CAP_NET_RAW),
          has(CAP_SYS_ADMIN),
          has_hypervisor()};
}

std::vector<Finding> check_set_up(const Host& host, const config::DeviceConfig& config) {
  return SetUpChecks(host, config).run();
}

}  // namespace mrc::host
