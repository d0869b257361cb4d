#include "serve/ranges.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <csignal>

#include "base/error.hpp"
#include "base/files.hpp"
#include "runtime/secret.hpp"

namespace mrc::serve {

Ranges::Ranges(const std::filesystem::path& file)
    : file_(open_file(file, O_RDWR | O_CREAT | O_NOFOLLOW, 0600)),
      last_dealt_(runtime::secret() % owners_.size()) {
  if (!file_) {
    throw Error(errno, "cannot open {}: {}; run as root, or set MRC_SERVE_DIR for all processes",
                file.string(), errno_text());
  }
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0)
    throw Error(EBUSY, "another mrc serve has this device; one is enough for all processes");
  if (pread(file_.get(), owners_.data(), sizeof owners_, 0) < 0) owners_ = {};
}

bool Ranges::is_free(unsigned range) const {
  return !is_attached_[range] &&
         (owners_[range] <= 0 || (kill(owners_[range], 0) != 0 && errno == ESRCH));
}

unsigned Ranges::take(pid_t process, std::optional<unsigned> wanted) {
  if (wanted && (*wanted >= owners_.size() || is_attached_[*wanted] ||
                 (owners_[*wanted] != process && !is_free(*wanted))))
    throw Error(EBUSY, "another process has the QP numbers of this one; restart this program");
  for (size_t tried = 0; !wanted && tried < owners_.size(); ++tried) {
    last_dealt_ = (last_dealt_ + 1) % owners_.size();
    if (is_free(last_dealt_)) wanted = last_dealt_;
  }
  if (!wanted)
    throw Error(EBUSY, "{} processes are attached already; wait for one to end", owners_.size());
  is_attached_[*wanted] = true;
  store(*wanted, process);
  return *wanted;
}

void Ranges::give_back(unsigned range) {
  is_attached_[range] = false;
  store(range, 0);
}

bool Ranges::any_in_use() const {
  for (unsigned range = 0; range < owners_.size(); ++range) {
    if (!is_free(range)) return true;
  }
  return false;
}

// If the write fails, the range is merely not saved across a restart.
void Ranges::store(unsigned range, pid_t process) {
  owners_[range] = process;
  [[maybe_unused]] const ssize_t written = pwrite(file_.get(), owners_.data(), sizeof owners_, 0);
}

}  // namespace mrc::serve
