// Random numbers from the kernel. They are the keys from which lkeys, rkeys and QP numbers are
// derived, and they seed the choice of EVs (entropy values, which select paths).
#pragma once

#include <sys/random.h>

#include <cstdint>

#include "base/error.hpp"
#include "queues/id_table.hpp"

namespace mrc::runtime {

inline uint64_t secret() {
  uint64_t value = 0;
  if (getrandom(&value, sizeof value, 0) != sizeof value)
    throw Error(errno, "cannot get random numbers: {}", errno_text());
  return value;
}

inline transport::IdKey secret_key() { return {secret(), secret()}; }

}  // namespace mrc::runtime
