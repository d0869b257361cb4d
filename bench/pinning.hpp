#pragma once

#include <sched.h>

#include <cstdlib>

// Keeps the calling thread, and those that it starts, to the core named on the command line.
inline void pin_to(const char* core) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(std::strtoul(core, nullptr, 10), &set);
  sched_setaffinity(0, sizeof set, &set);
}
