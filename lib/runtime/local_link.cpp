#include "runtime/local_link.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <string_view>

#include "base/error.hpp"
#include "base/files.hpp"
#include "config/device_config.hpp"

namespace mrc::runtime {
namespace {

constexpr std::string_view kLinkSuffix = ".link";

// A process claims a node by locking one byte of the link's file. A child does not inherit such a
// lock, as it would inherit flock's.
struct flock byte_lock(unsigned node) {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_start = node;
  lock.l_len = 1;
  return lock;
}

// Returns the pid of the other process that holds the node, or 0 if none does. A process in another
// PID namespace shows as -1.
pid_t holder(int file, unsigned node) {
  struct flock lock = byte_lock(node);
  if (fcntl(file, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return 0;
  return lock.l_pid > 0 ? lock.l_pid : -1;
}

void remove_sockets(const std::string& link) {
  for (path::Plane plane = 0; plane < config::kLocalPlanes; ++plane) {
    unlink(config::local_socket(link, plane).c_str());
  }
}

void remove_link(const std::string& link) {
  remove_sockets(link);
  unlink(link.c_str());
}

void remove_abandoned_links(const std::string& directory) {
  for (const std::string& name : names_in(directory)) {
    if (!name.ends_with(kLinkSuffix)) continue;
    const std::string link = fmt::format("{}/{}", directory, name);
    const UniqueFd file = open_file(link, O_RDWR);
    if (file && holder(file.get(), 0) == 0 && holder(file.get(), 1) == 0) remove_link(link);
  }
}

std::string identity_of(int file, const std::string& name) {
  const std::string boot = first_line_of("/proc/sys/kernel/random/boot_id").value_or("");
  struct stat status {};
  fstat(file, &status);
  return fmt::format("{}@{}:{:x}:{:x}", name, boot, status.st_dev, status.st_ino);
}

}  // namespace

LocalLink::LocalLink(const std::string& name, std::optional<unsigned> wanted)
    : directory_(private_directory()),
      path_(fmt::format("{}/{}{}", directory_, name, kLinkSuffix)),
      node_(wanted.value_or(0)),
      doorbells_(nullptr, [](Doorbells* page) { munmap(page, sizeof *page); }) {
  // With fewer, the directory or the boot id would read as empty, and no error would show.
  require_descriptors(3, "joining the shared-memory link");
  const UniqueFd guard = lock_directory(directory_);
  remove_abandoned_links(directory_);
  file_ = open_file(path_, O_RDWR | O_CREAT, 0600);
  if (!file_) throw Error(errno, "cannot open {}: {}", path_, errno_text());
  if (const int error = posix_fallocate(file_.get(), 0, sizeof(Doorbells)); error != 0) {
    throw Error(error, "cannot write {}: {}", path_, errno_text(error));
  }

  for (struct flock lock = byte_lock(node_); fcntl(file_.get(), F_SETLK, &lock) != 0;
       lock = byte_lock(node_)) {
    if (wanted)
      throw Error(EBUSY, "process {} has that end of the link", holder(file_.get(), node_));
    if (++node_ == 2) {
      throw Error(EBUSY,
                  "both ends of the link '{}' are taken, by processes {} and {}; "
                  "wait for one to end, or set MRC_LINK to another name",
                  name, holder(file_.get(), 0), holder(file_.get(), 1));
    }
  }
  // Node 0 listens on the sockets, which a killed process may have left behind.
  if (node_ == 0) remove_sockets(path_);

  void* page = mmap(nullptr, sizeof(Doorbells), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (page == MAP_FAILED) throw Error(errno, "cannot map {}: {}", path_, errno_text());
  doorbells_.reset(static_cast<Doorbells*>(page));
  identity_ = identity_of(file_.get(), name);
}

LocalLink::~LocalLink() { leave(); }

bool LocalLink::peer_present() const { return holder(file_.get(), 1 - node_) != 0; }

void LocalLink::leave() noexcept {
  if (!file_) return;
  try {
    const UniqueFd guard = lock_directory(directory_);
    if (!peer_present()) remove_link(path_);
    // The file stays open, because another thread may be in peer_present().
    struct flock lock = byte_lock(node_);
    lock.l_type = F_UNLCK;
    fcntl(file_.get(), F_SETLK, &lock);
  } catch (const std::exception&) {
    return;  // The next process to claim any link removes the files.
  }
}

}  // namespace mrc::runtime
