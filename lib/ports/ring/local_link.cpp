#include "ports/ring/local_link.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <string_view>

#include "base/error.hpp"
#include "base/files.hpp"

namespace mrc::ring {
namespace {

constexpr std::string_view kLinkSuffix = ".rings";
// A process claims end n by locking byte n of the link's file. Until it leaves, it also shares a
// lock on this byte, which keeps the file from being removed. A child does not inherit such locks,
// as it would inherit flock's.
constexpr unsigned kMembersByte = config::kLocalEnds;
constexpr unsigned kLeaderByte = kMembersByte + 1;

struct flock byte_lock(unsigned byte, short type) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_start = byte;
  lock.l_len = 1;
  return lock;
}

bool set_lock(int file, unsigned byte, short type) {
  struct flock lock = byte_lock(byte, type);
  return fcntl(file, F_SETLK, &lock) == 0;
}

// An error counts as a lock, because nothing may be taken from a process that could be alive.
bool is_locked_by_another(int file, unsigned byte) {
  struct flock lock = byte_lock(byte, F_WRLCK);
  return fcntl(file, F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

void remove_abandoned_links(const std::string& directory) {
  for (const std::string& name : names_in(directory)) {
    if (!name.ends_with(kLinkSuffix)) continue;
    const std::string link = fmt::format("{}/{}", directory, name);
    const UniqueFd file = open_file(link, O_RDWR);
    if (file && !is_locked_by_another(file.get(), kMembersByte)) unlink(link.c_str());
  }
}

// Processes in different IPC namespaces cannot map each other's segments, so even if they share the
// directory, they get different links.
std::string path_of(const std::string& directory, const std::string& name) {
  struct stat ipc_namespace {};
  stat("/proc/self/ns/ipc", &ipc_namespace);
  return fmt::format("{}/{}.{:x}{}", directory, name, ipc_namespace.st_ino, kLinkSuffix);
}

std::string identity_of(int file, const std::string& name) {
  struct stat status {};
  fstat(file, &status);
  return fmt::format("{}@{}:{:x}:{:x}", name, boot_id(), status.st_dev, status.st_ino);
}

}  // namespace

LocalLink::LocalLink(const std::string& name, std::optional<unsigned> wanted, unsigned first)
    : directory_(private_directory()),
      path_(path_of(directory_, name)),
      end_(wanted.value_or(first)),
      table_(nullptr, [](Table* table) { munmap(table, sizeof *table); }) {
  // With fewer, the directory or the boot id would read as empty, and no error would show.
  require_descriptors(3, "joining the shared-memory link");
  const UniqueFd guard = lock_directory(directory_);
  remove_abandoned_links(directory_);
  file_ = open_file(path_, O_RDWR | O_CREAT, 0600);
  if (!file_) throw Error(errno, "cannot open {}: {}", path_, errno_text());
  if (const int error = posix_fallocate(file_.get(), 0, sizeof(Table)); error != 0) {
    throw Error(error, "cannot write {}: {}", path_, errno_text(error));
  }
  if (!set_lock(file_.get(), kMembersByte, F_RDLCK))
    throw Error(errno, "cannot lock {}: {}", path_, errno_text());

  while (!set_lock(file_.get(), end_, F_WRLCK)) {
    if (wanted) throw Error(EBUSY, "another process has that end of the link");
    end_ = (end_ + 1) % config::kLocalEnds;
    if (end_ == first) {
      throw Error(EBUSY,
                  "all {} ends of the link '{}' are taken; wait for one of their processes to end, "
                  "or set MRC_LINK to another name",
                  config::kLocalEnds, name);
    }
  }

  void* start = mmap(nullptr, sizeof(Table), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (start == MAP_FAILED) throw Error(errno, "cannot map {}: {}", path_, errno_text());
  table_.reset(static_cast<Table*>(start));
  // The end's last process has gone, and this one has no segment until its ports start.
  table()[end_].token = Token::kNone;
  identity_ = identity_of(file_.get(), name);
}

LocalLink::~LocalLink() { leave(); }

bool LocalLink::is_taken(unsigned end) const {
  return end == end_ || is_locked_by_another(file_.get(), end);
}

bool LocalLink::try_to_lead() { return set_lock(file_.get(), kLeaderByte, F_WRLCK); }

void LocalLink::leave() noexcept {
  if (!file_) return;
  try {
    const UniqueFd guard = lock_directory(directory_);
    if (!is_locked_by_another(file_.get(), kMembersByte)) unlink(path_.c_str());
    set_lock(file_.get(), kMembersByte, F_UNLCK);
  } catch (const std::exception&) {
    return;  // The next process to claim any link removes the file.
  }
}

}  // namespace mrc::ring
