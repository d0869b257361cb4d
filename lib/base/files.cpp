#include "base/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <thread>

#include "base/error.hpp"
#include "base/time.hpp"

namespace mrc {
namespace {

// Files are opened with fopen's mode "e", because an fstream cannot be made close-on-exec.
using Stream = std::unique_ptr<FILE, int (*)(FILE*)>;

}  // namespace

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

UniqueFd open_file(const std::filesystem::path& path, int flags, mode_t mode) {
  return UniqueFd::from([&] { return open(path.c_str(), flags | O_NONBLOCK | O_CLOEXEC, mode); });
}

UniqueFd lock_directory(const std::filesystem::path& path) {
  UniqueFd directory = open_file(path, O_RDONLY | O_DIRECTORY);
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
  Stream file(fopen(draft.c_str(), "we"), fclose);
  if (file && fwrite(content.data(), 1, content.size(), file.get()) == content.size() &&
      fclose(file.release()) == 0 && rename(draft.c_str(), path.c_str()) == 0)
    return;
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

std::optional<std::string> contents_of(const std::filesystem::path& path, size_t limit) {
  const Stream file(fopen(path.c_str(), "re"), fclose);
  if (!file) return std::nullopt;
  std::string content;
  for (std::array<char, 4096> piece{}; content.size() <= limit && feof(file.get()) == 0;) {
    content.append(piece.data(), fread(piece.data(), 1, piece.size(), file.get()));
    if (ferror(file.get()) != 0) return std::nullopt;
  }
  return content;
}

std::optional<std::string> first_line_of(const std::filesystem::path& path) {
  const auto content = contents_of(path);
  if (!content || content->empty()) return std::nullopt;
  return content->substr(0, content->find('\n'));
}

}  // namespace mrc
