#include "mrc/run/device_files.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <map>
#include <string>

#include "base/files.hpp"
#include "config/device_identity.hpp"
#include "config/preload.h"

namespace mrc::cli {
namespace {

namespace fs = std::filesystem;

// Both maps have absolute paths as their keys.
struct Tree {
  std::map<std::string, std::string> files;
  std::map<std::string, std::string> links;
};

void describe_port(const config::DeviceConfig& config, const std::string& port, Tree& tree) {
  uint64_t megabits = 0;
  for (const config::PortConfig& each : config.ports) megabits += each.speed_mbps;
  const config::VerbsRate rate = config::nearest_rate(megabits);
  for (const auto& [name, text] : std::map<std::string, std::string>{
           {"state", "4: ACTIVE"},
           {"phys_state", "5: LinkUp"},
           {"link_layer", "Ethernet"},
           {"rate", fmt::format("{} Gb/sec ({})", rate.gigabits, rate.name)},
           {"lid", "0x0"},
           {"lid_mask_count", "0"},
           {"sm_lid", "0x0"},
           {"sm_sl", "0"},
           {"cap_mask", "0x04000000"},
           {"pkeys/0", fmt::format("{:#06x}", config.transport.p_key)}})
    tree.files[port + name] = text;

  // The kernel knows no interface for a port that DPDK has, or for the default device.
  const config::PortConfig& first = config.ports.front();
  const bool has_interface = first.kind == config::PortConfig::Kind::kKernelInterface;
  for (int index = 0; index < 4; ++index) {
    tree.files[fmt::format("{}gids/{}", port, index)] = config.transport.address.to_gid_string();
    tree.files[fmt::format("{}gid_attrs/types/{}", port, index)] = "RoCE v2";
    tree.files[fmt::format("{}gid_attrs/ndevs/{}", port, index)] =
        has_interface ? first.name() : "lo";
  }
}

Tree describe(const config::DeviceConfig& config, bool with_rdma_cm) {
  Tree tree;
  for (const std::string directory : {MRC_SYSFS_DEVICES "/", MRC_DEVICE_NODES "/"}) {
    for (const std::string& name : names_in(directory)) {
      if (name != "mrc0") tree.links[directory + name] = directory + name;
    }
  }
  // Programs check only that a node is a character device which they may use.
  tree.links[MRC_DEVICE_NODES "/mrc0"] = "/dev/null";
  if (with_rdma_cm) tree.links[MRC_DEVICE_NODES "/rdma_cm"] = "/dev/null";

  const uint64_t guid = config::node_guid();
  const std::string guid_text =
      fmt::format("{:04x}:{:04x}:{:04x}:{:04x}", guid >> 48, guid >> 32 & 0xFFFF,
                  guid >> 16 & 0xFFFF, guid & 0xFFFF);
  const std::string device = MRC_SYSFS_DEVICES "/mrc0/";
  tree.files[device + "node_type"] = "1: CA";
  tree.files[device + "node_guid"] = tree.files[device + "sys_image_guid"] = guid_text;
  tree.files[device + "node_desc"] = "mrc0";
  tree.files[device + "fw_ver"] = MRC_VERSION;
  tree.files[device + "hca_type"] = tree.files[device + "board_id"] = "MRC";
  tree.files[device + "device/numa_node"] = "-1";
  describe_port(config, device + "ports/1/", tree);
  return tree;
}

}  // namespace

bool host_has_real_device() {
  return std::ranges::any_of(names_in(MRC_SYSFS_DEVICES),
                             [](const std::string& name) { return name != "mrc0"; });
}

fs::path make_device_files(const config::DeviceConfig& config, bool with_rdma_cm) {
  const Tree tree = describe(config, with_rdma_cm);
  const size_t digest = std::hash<std::string>()(fmt::format("{}{}", tree.files, tree.links));
  fs::path root = private_directory() / fmt::format("files.{:x}", digest);
  if (fs::exists(root)) return root;

  // The ranks of a job start together, and none may see half a tree.
  const std::string draft = fmt::format("{}.{}", root.string(), getpid());
  fs::remove_all(draft);
  for (const auto& [path, text] : tree.files) replace_file(draft + path, text + "\n");
  fs::create_directories(draft + MRC_DEVICE_NODES);
  for (const auto& [path, target] : tree.links) fs::create_symlink(target, draft + path);
  if (rename(draft.c_str(), root.c_str()) != 0) fs::remove_all(draft);
  return root;
}

}  // namespace mrc::cli
