#include "engine/doorbell.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace mrc::engine {

void Doorbell::sleep(Duration at_most) {
  const timespec timeout{at_most / 1s, (at_most % 1s).count()};
  if (at_most > 0ns) syscall(SYS_futex, &state_, FUTEX_WAIT, kAsleep, &timeout, nullptr, 0);
  withdraw();
}

void Doorbell::wake() {
  if (state_.exchange(kAwake) == kAsleep)
    syscall(SYS_futex, &state_, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

}  // namespace mrc::engine
