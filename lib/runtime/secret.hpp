// Random numbers from the kernel. They seed lkeys, rkeys and QP numbers, so that a remote host
// cannot predict those, and also the choice of EVs (entropy values, which select paths).
#pragma once

#include <sys/random.h>

#include <cstdint>

#include "base/error.hpp"

namespace mrc::runtime {

inline uint64_t secret() {
  uint64_t value = 0;
  if (getrandom(&value, sizeof value, 0) != sizeof value)
    throw Error(errno, "cannot get random numbers: {}", errno_text());
  return value;
}

}  // namespace mrc::runtime
