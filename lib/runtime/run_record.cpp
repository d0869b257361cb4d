#include "runtime/run_record.hpp"

#include <fcntl.h>

#include <array>
#include <atomic>
#include <cstdlib>

#include "base/unique_fd.hpp"
#include "config/preload.h"

namespace mrc::runtime {

void record_use(Use use) noexcept {
  static std::array<std::atomic<bool>, 3> recorded;
  const char* const path = secure_getenv(MRC_RUN_RECORD);
  if (path == nullptr || recorded[static_cast<size_t>(use)].exchange(true)) return;
  const NoCancellation no_cancellation;
  if (use == Use::kConnected) {
    unlink(path);
    return;
  }
  const UniqueFd file = UniqueFd::from([&] { return open(path, O_WRONLY | O_CLOEXEC); });
  const char letter = use == Use::kQueried ? MRC_RECORD_QUERIED : MRC_RECORD_PREPARED;
  [[maybe_unused]] const ssize_t written = pwrite(file.get(), &letter, 1, static_cast<off_t>(use));
}

}  // namespace mrc::runtime
