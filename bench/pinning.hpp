// CPU affinity for the benchmark programs.
#pragma once

#include <sched.h>

#include <cstdlib>

// Pins the calling thread, and the threads that it starts later, to the core with this number.
inline void pin_to(const char* core) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(std::strtoul(core, nullptr, 10), &set);
  sched_setaffinity(0, sizeof set, &set);
}
