#include "base/error.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <climits>

namespace mrc {
namespace {

int descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(std::min<rlim_t>(limit.rlim_cur, INT_MAX));
}

}  // namespace

std::string errno_text(int code) {
  std::string text = std::generic_category().message(code);
  if (code == EMFILE) {
    text += fmt::format(
        " (the process's limit on descriptors, RLIMIT_NOFILE, is {}; raise it with "
        "`ulimit -n`, or close some files)",
        descriptor_limit());
  } else if (code == ENFILE) {
    text += " (raise the host's limit with `sysctl fs.file-max`)";
  }
  return text;
}

// The search starts at the limit, because the kernel gives out the lowest numbers first.
unsigned free_descriptors(unsigned most) {
  unsigned count = 0;
  for (int fd = descriptor_limit(); fd-- > 0 && count < most;)
    count += fcntl(fd, F_GETFD) < 0 ? 1 : 0;
  return count;
}

void require_descriptors(unsigned count, const char* purpose) {
  if (const unsigned left = free_descriptors(count); left < count) {
    throw Error(EMFILE, "{} needs {} free descriptors, and the process has {}: {}", purpose, count,
                left, errno_text(EMFILE));
  }
}

}  // namespace mrc
