#include "common/output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <memory>

#include "base/error.hpp"
#include "base/files.hpp"

namespace mrc {

// open() returns the lowest free number, so the descriptors are filled in order. They stay open for
// the life of the process, but a program that replaces this one finds them closed again.
void reserve_standard_descriptors() {
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(standard, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0) return;
  }
}

void flush_output() {
  if (std::fflush(stdout) != 0) throw Error(EIO, "cannot write the output: {}", errno_text());
  // stdio remembers that an earlier write failed, but not why.
  if (std::ferror(stdout) != 0)
    throw Error(EIO, "cannot write the output; check that its file is open and its disk has room");
}

void write_output_file(const std::filesystem::path& path, std::string_view content) {
  std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "we"), std::fclose);
  if (!file || std::fwrite(content.data(), 1, content.size(), file.get()) != content.size() ||
      std::fclose(file.release()) != 0) {
    throw Error(EIO, "cannot write {}: {}", path.string(), errno_text());
  }
}

void replace_output_file(const std::filesystem::path& path, std::string_view content) {
  std::error_code ignored;  // A failure here shows when the file is written.
  // /dev/stdout leads to a regular file if the output is redirected to one.
  const bool names_a_descriptor =
      path.string().starts_with("/dev/") && std::filesystem::is_symlink(path, ignored);
  if (names_a_descriptor || std::filesystem::is_other(path, ignored))
    return write_output_file(path, content);
  try {
    replace_file(path, content);
  } catch (const Error& error) {
    throw Error(EIO, "{}", error.what());
  }
}

}  // namespace mrc
