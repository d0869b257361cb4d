// The checks of a host's set-up, on made-up sysfs trees.
#include "host/checks.hpp"

#include <unistd.h>

#include <array>
#include <filesystem>
#include <string>
#include <utility>

#include "base/files.hpp"
#include "support/catch.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

namespace fs = std::filesystem;

// A sound two-node server: an E810 with two ports at 3b:00, and a ConnectX at 5e:00.0.
struct Server {
  Server() {
    for (const char* port : {"0000:3b:00.0", "0000:3b:00.1"}) add_nic(port, "0x8086", "vfio-pci");
    add_nic("0000:5e:00.0", "0x15b3", "mlx5_core");
    for (const char* path :
         {"dev/vfio/7", "dev/infiniband/uverbs0", "lib/firmware/intel/ice/ddp/ice.pkg",
          "sys/devices/system/node/node0/cpu2", "sys/devices/system/node/node1/cpu9"}) {
      write(path, "");
    }
    write("sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages", "512");
    write("sys/devices/system/node/node0/hugepages/hugepages-2048kB/nr_hugepages", "512");
    write(pci("0000:5e:00.0/infiniband_verbs/uverbs0/dev"), "");
    write(pci("0000:5e:00.0/infiniband/mlx5_0/ports/1/gid_attrs/types/0"), "RoCE v2");
  }
  ~Server() {
    std::error_code ignored;
    fs::remove_all(host.root, ignored);
  }

  static std::string pci(const std::string& path) { return "sys/bus/pci/devices/" + path; }
  void write(const std::string& path, const std::string& line) const {
    replace_file(host.root / path, line + "\n");
  }
  void link(const std::string& path, const fs::path& target) const {
    remove(path);
    fs::create_symlink(target, host.root / path);
  }
  void remove(const std::string& path) const { fs::remove_all(host.root / path); }

  void add_nic(const std::string& address, const char* vendor, const char* driver) const {
    for (const auto& [name, value] : {std::pair{"vendor", vendor},
                                      {"device", "0x1592"},
                                      {"class", "0x020000"},
                                      {"numa_node", "0"},
                                      {"current_link_speed", "16.0 GT/s PCIe"},
                                      {"max_link_speed", "16.0 GT/s PCIe"},
                                      {"current_link_width", "16"},
                                      {"max_link_width", "16"}}) {
      write(pci(address + "/" + name), value);
    }
    link(pci(address + "/driver"), fs::path("drivers") / driver);
    link(pci(address + "/iommu_group"), host.root / "groups/7");
  }

  void become_cloud_instance() {
    remove(pci("0000:3b:00.0/iommu_group"));
    host.is_virtual_machine = true;
  }

  void bind_to_uio(const std::string& address) const {
    link(pci(address + "/driver"), "igb_uio");
    write(pci(address + "/uio/uio0/dev"), "");
    write("dev/uio0", "");
  }

  // The warnings and failures, a line each.
  std::string complaints() const {
    auto findings = host::check_set_up(host, config);
    for (const host::Finding& finding : host::check_tuning(host, config))
      findings.push_back(finding);
    std::string text;
    for (const host::Finding& finding : findings) {
      if (finding.verdict != host::Finding::Verdict::kOk)
        text += finding.text + " -> " + finding.remedy + "\n";
    }
    return text;
  }

  host::Host host{fs::temp_directory_path() / fmt::format("mrc-host-{}", getpid()),
                  8 << 20,
                  true,
                  true,
                  true,
                  false};
  config::DeviceConfig config = config::parse_device_config(R"(
      device = {address = "fd00::1", cores = [2]}
      port = [{device = "3b:00.0", speed = "100G"}, {device = "3b:00.1", speed = "100G"},
              {device = "5e:00.0", speed = "100G"}])",
                                                            "");
};

struct PlantedFault {
  void (*plant)(Server&);
  const char* named;
  const char* remedy;
};

const std::array<PlantedFault, 23> kPlantedFaults{{
    {[](Server& s) { s.remove(Server::pci("0000:3b:00.1")); }, "no Ethernet device at 0000:3b:00.1",
     "0000:3b:00.0, 0000:5e:00.0"},
    {[](Server& s) { s.link(Server::pci("0000:3b:00.0/driver"), "ice"); }, "bound to ice",
     "driver_override"},
    {[](Server& s) { s.remove(Server::pci("0000:3b:00.0/iommu_group")); }, "IOMMU is off",
     "intel_iommu=on"},
    {[](Server& s) { s.become_cloud_instance(); }, "the next run will say which", "modprobe vfio"},
    {[](Server& s) {
       s.become_cloud_instance();
       s.write("sys/module/vfio/parameters/enable_unsafe_noiommu_mode", "N");
     },
     "needs VFIO's no-IOMMU mode;", "enable_unsafe_noiommu_mode"},
    {[](Server& s) {
       s.become_cloud_instance();
       s.write("sys/module/vfio/refcnt", "0");
       s.write(Server::pci("0000:3b:00.0/irq"), "0");
     },
     "dpdk-kmods-dkms", "modprobe igb_uio"},
    {[](Server& s) {
       s.bind_to_uio("0000:3b:00.0");
       s.host.may_see_physical_addresses = false;
     },
     "physical addresses", "root"},
    {[](Server& s) {
       s.bind_to_uio("0000:3b:00.0");
       s.write("groups/7/type", "DMA-FQ");
     },
     "which igb_uio cannot program", "vfio-pci"},
    {[](Server& s) { s.write(Server::pci("0000:3b:00.0/vendor"), "0x1d0f"); }, "write combining",
     "wc_activate=1"},
    {[](Server& s) {
       s.write("groups/7/devices/0000:5e:00.0", "");
       s.config.ports.erase(s.config.ports.begin());
     },
     "shares group 7 with 0000:5e:00.0", "unbind"},
    {[](Server& s) { s.remove("dev/infiniband/uverbs0"); }, "uverbs0 cannot be opened", "chown"},
    {[](Server& s) { s.write("sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages", "4"); },
     "8 MiB of hugepages", "nr_hugepages"},
    {[](Server& s) { s.host.may_lock_any_memory = false; },
     "allows 8 MiB to be pinned, and the ports need up to 152", "memlock"},
    {[](Server& s) { s.host.may_use_raw_sockets = false; }, "CAP_NET_RAW", "setcap"},
    {[](Server& s) {
       s.remove("lib/firmware");
       s.config.ports.resize(1);
     },
     "DDP package", "firmware"},
    {[](Server& s) { s.link(Server::pci("0000:5e:00.0/driver"), "vfio-pci"); },
     "must stay bound to mlx5_core", "drivers_probe"},
    {[](Server& s) { s.remove(Server::pci("0000:5e:00.0/infiniband_verbs")); }, "no verbs device",
     "mlx5_ib"},
    {[](Server& s) {
       s.write(Server::pci("0000:5e:00.0/infiniband/mlx5_0/ports/1/link_layer"), "InfiniBand");
     },
     "InfiniBand mode", "LINK_TYPE"},
    {[](Server& s) { s.config.transport.dialect.udp_port = 4791; }, "RoCE on", "enable_roce"},
    {[](Server& s) {
       s.config.cores = {9};
       s.config.ports.resize(1);
     },
     "core 9 is not", "numactl -N 0"},
    {[](Server& s) { s.write(Server::pci("0000:5e:00.0/numa_node"), "1"); },
     "node 1, which has no hugepages", "node1/hugepages"},
    {[](Server& s) { s.write(Server::pci("0000:3b:00.0/current_link_width"), "8"); },
     "about 111 Gb/s, for ports of 200", "slot with 16 lanes"},
    {[](Server& s) { s.config.ports[1].mtu = 1500; }, "path MTU is 1024", "mtu"},
}};

}  // namespace

TEST_CASE("a sound host draws no complaint, and each fault draws one, with its remedy") {
  CHECK(Server().complaints().empty());
  for (const PlantedFault& fault : kPlantedFaults) {
    Server server;
    fault.plant(server);
    const std::string complaints = server.complaints();
    INFO(fault.named << " in: " << complaints);
    CHECK(mentions(complaints, fault.named));
    CHECK(mentions(complaints, fault.remedy));
    CHECK(std::count(complaints.begin(), complaints.end(), '\n') == 1);
  }
}

TEST_CASE("a cloud instance without an IOMMU may use igb_uio, or VFIO's no-IOMMU mode") {
  Server server;
  server.host.is_virtual_machine = true;
  server.bind_to_uio("0000:3b:00.0");
  server.write(Server::pci("0000:3b:00.0/vendor"), "0x1d0f");
  server.remove(Server::pci("0000:3b:00.0/iommu_group"));
  server.remove("dev/vfio/7");
  server.write("dev/vfio/noiommu-7", "");
  CHECK(server.complaints().empty());
}
