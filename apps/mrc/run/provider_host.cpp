#include "mrc/run/provider_host.hpp"

#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/unique_fd.hpp"

namespace mrc::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kNode = "/dev/infiniband/uverbs_mrc0";

// These commands make a Soft-RoCE device as a placeholder. Its interface stays down and has no
// address, so the kernel's device carries no traffic.
constexpr const char* kMakePlaceholder =
    "modprobe -a dummy rdma_rxe ib_uverbs; ip link add mrc0 type dummy; "
    "rdma link add mrc0 type rxe netdev mrc0";

bool kernel_has_rdma() {
  return static_cast<bool>(UniqueFd(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA)));
}

// On a kernel with RDMA, libibverbs lists only the devices that the kernel reports. The plug-in
// must therefore claim a Soft-RoCE device named mrc0.
void require_placeholder() {
  const auto exists = [] { return fs::exists("/sys/class/infiniband/mrc0"); };
  if (exists()) return;
  // Another `mrc run` may be doing the same, so only the outcome counts.
  if (geteuid() == 0 && std::system(kMakePlaceholder) != -1 && exists()) {
    fmt::print(stderr,
               "mrc: made the Soft-RoCE device mrc0 for the provider to claim; "
               "`ip link del mrc0` removes it\n");
    return;
  }
  throw Error(EPERM,
              "this kernel has RDMA, so the provider needs a Soft-RoCE device to claim. Use --via "
              "preload, which does not, or run as root: {}",
              kMakePlaceholder);
}

void link_entries(const fs::path& from, const fs::path& into) {
  std::error_code ignored;  // An earlier run may have left the same links.
  for (const std::string& name : names_in(from))
    fs::create_symlink(from / name, into / name, ignored);
}

// Builds a private copy of the RDMA part of sysfs, with mrc0 added, and returns its root.
fs::path make_sysfs() {
  fs::path root = private_directory() / "sysfs";
  const fs::path verbs = root / "class/infiniband_verbs";
  replace_file(verbs / "abi_version", "6\n");
  replace_file(verbs / "uverbs_mrc0/ibdev", "mrc0\n");
  replace_file(verbs / "uverbs_mrc0/dev", "0:0\n");  // Any character device will do.
  replace_file(root / "class/infiniband/mrc0/node_type", "1: CA\n");
  link_entries("/sys/class/infiniband_verbs", verbs);
  link_entries("/sys/class/infiniband", root / "class/infiniband");
  return root;
}

void check(bool worked, const char* step) {
  if (worked) return;
  throw Error(EPERM,
              "the provider needs {0}, and cannot {1} to hold it: {2}. Use --via preload, or run "
              "as root: mkdir -p /dev/infiniband; ln -s /dev/null {0}",
              kNode, step, errno_text());
}

void write_to(const char* path, const std::string& text) {
  const UniqueFd file(open(path, O_WRONLY | O_CLOEXEC));
  check(file && write(file.get(), text.data(), text.size()) >= 0,
        "keep this user's id in a namespace");
}

void enter_mount_namespace() {
  if (unshare(CLONE_NEWNS) != 0) {
    const uid_t user = geteuid();
    const gid_t group = getegid();
    check(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0, "make a namespace");
    write_to("/proc/self/uid_map", fmt::format("{0} {0} 1", user));
    write_to("/proc/self/setgroups", "deny");
    write_to("/proc/self/gid_map", fmt::format("{0} {0} 1", group));
  }
  check(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) == 0, "detach a namespace");
}

// Covers a directory with a writable one that links to all its entries.
void cover(const fs::path& directory) {
  const fs::path stage = private_directory() / "stage";
  fs::create_directories(stage);
  check(mount("mrc", stage.c_str(), "tmpfs", MS_NOSUID, "mode=755") == 0, "mount a tmpfs");
  fs::create_directory(stage / ".host");
  for (const std::string& name : names_in(directory)) {
    if (name != ".host") fs::create_symlink(".host/" + name, stage / name);
  }
  check(mount(directory.c_str(), (stage / ".host").c_str(), nullptr, MS_BIND | MS_REC, nullptr) ==
                0 &&
            mount(stage.c_str(), directory.c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0,
        "cover /dev");
}

// Creates the device's file in /dev within a mount namespace, so that the host's /dev stays as it
// is.
void provide_node() {
  if (fs::exists(kNode)) return;
  enter_mount_namespace();
  cover(fs::exists("/dev/infiniband") ? "/dev/infiniband" : "/dev");
  fs::create_directories("/dev/infiniband");
  fs::create_symlink("/dev/null", kNode);
}

}  // namespace

void prepare_host_for_provider() {
  if (kernel_has_rdma()) return require_placeholder();
  setenv("SYSFS_PATH", make_sysfs().c_str(), 1);
  provide_node();
}

}  // namespace mrc::cli
