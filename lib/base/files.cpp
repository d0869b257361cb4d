#include "base/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <thread>

#include "base/error.hpp"
#include "base/time.hpp"

namespace mrc {

std::filesystem::path private_directory() {
  const char* parent = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp";
  const std::string path = fmt::format("{}/mrc-{}", parent, geteuid());
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) {
    throw Error(errno, "cannot make {}: {}", path, errno_text());
  }
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
      (status.st_mode & 077) != 0) {
    throw Error(EACCES, "{} must be a directory that only this user owns and can access; remove it",
                path);
  }
  return path;
}

UniqueFd lock_directory(const std::filesystem::path& path) {
  UniqueFd directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory)
    throw Error(errno == EACCES ? EPERM : errno, "cannot open {}: {}", path.string(), errno_text());
  for (Duration waited{}; flock(directory.get(), LOCK_EX | LOCK_NB) != 0; waited += 1ms) {
    if (errno != EWOULDBLOCK || waited > 5s)
      throw Error(errno, "cannot lock {}: {}", path.string(), errno_text());
    std::this_thread::sleep_for(1ms);
  }
  return directory;
}

void replace_file(const std::filesystem::path& path, std::string_view content) {
  std::error_code ignored;  // A failure here shows when the file is written.
  std::filesystem::create_directories(path.parent_path(), ignored);
  const auto draft = path.parent_path() / fmt::format(".{}.{}", path.filename().string(), gettid());
  std::ofstream file(draft, std::ios::binary);
  file << content;
  file.close();
  if (file && rename(draft.c_str(), path.c_str()) == 0) return;
  const int error = errno;
  unlink(draft.c_str());
  throw Error(error, "cannot write {}: {}", path.string(), errno_text(error));
}

// This uses readdir because libstdc++'s directory_iterator ends the process when an allocation
// fails.
std::vector<std::string> names_in(const std::filesystem::path& directory) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(directory.c_str()), closedir);
  std::vector<std::string> names;
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    if (const std::string_view name = entry->d_name; name != "." && name != "..")
      names.emplace_back(name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::optional<std::string> first_line_of(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line)) return std::nullopt;
  return line;
}

}  // namespace mrc
