#include "control/model/store.hpp"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/stat.h>

#include <string>
#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"
#include "control/model/control_socket.hpp"

namespace mrc::control {
namespace {

int as_api_error(int error) { return error == EACCES || error == EPERM ? EPERM : EIO; }

void check_directory(const std::filesystem::path& directory) {
  struct stat status {};
  if (stat(directory.c_str(), &status) == 0 && (status.st_mode & S_IWOTH) != 0) {
    throw Error(EPERM, "anyone may write in {}, so it cannot hold profiles; chmod o-w it",
                directory.string());
  }
}

}  // namespace

State load_state(const std::filesystem::path& file) {
  const UniqueFd input = open_file(file, O_RDONLY);
  if (!input && errno == ENOENT) return {};
  if (!input) {
    throw Error(
        as_api_error(errno),
        "cannot read {}: {}; its directory's group may read it, once the directory has g+rxs",
        file.string(), errno_text());
  }
  check_directory(file.parent_path());
  try {
    std::string text;
    std::array<char, 4096> piece{};
    for (ssize_t got = 0; text.size() <= kLongestDocument &&
                          (got = ::read(input.get(), piece.data(), piece.size())) > 0;) {
      text.append(piece.data(), static_cast<size_t>(got));
    }
    return decode(parse_document(text));
  } catch (const std::exception& cause) {
    const auto* ours = dynamic_cast<const Error*>(&cause);
    const bool is_newer = ours != nullptr && ours->code() == EPROTONOSUPPORT;
    throw Error(EIO, "{} is {}, and is left as it is: {}. {}", file.string(),
                is_newer ? "from a later release" : "damaged", cause.what(),
                is_newer ? "Upgrade mrc" : "Restore it, or move it away to start afresh");
  }
}

StateWriter::StateWriter(std::filesystem::path file) : file_(std::move(file)) {
  const std::filesystem::path directory = file_.parent_path();
  if (mkdir(directory.c_str(), 0700) != 0 && errno != EEXIST) {
    throw Error(as_api_error(errno), "cannot make {}: {}; MRC_STATE_DIR names another place",
                directory.string(), errno_text());
  }
  check_directory(directory);
  directory_ = lock_directory(directory);
}

void StateWriter::store(const State& state) const {
  struct stat status {};
  fstat(directory_.get(), &status);
  const bool is_shared = (status.st_mode & S_ISGID) != 0 && (status.st_mode & S_IRGRP) != 0;
  const std::string draft = file_.string() + ".draft";
  const std::string text = text_of(encode(state), 1) + "\n";
  unlink(draft.c_str());
  const UniqueFd output = open_file(draft, O_WRONLY | O_CREAT | O_EXCL, 0600);
  errno = output ? ENOSPC : errno;  // A short write sets no errno, so it is reported as ENOSPC.
  if (output && fchmod(output.get(), is_shared ? 0640 : 0600) == 0 &&
      ::write(output.get(), text.data(), text.size()) == std::ssize(text) &&
      fsync(output.get()) == 0 && rename(draft.c_str(), file_.c_str()) == 0) {
    fsync(directory_.get());
    return;
  }
  const int error = errno;
  unlink(draft.c_str());
  throw Error(as_api_error(error), "cannot write {}: {}; nothing has changed", file_.string(),
              errno_text(error));
}

}  // namespace mrc::control
