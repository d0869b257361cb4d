// Counts the instructions that a piece of code executes, by single-stepping it. The count does not
// depend on the machine's load, and needs no performance counters, which virtual machines seldom
// have. Each instruction takes microseconds, so count only short pieces.
#pragma once

#include <ucontext.h>

#include <atomic>
#include <csignal>
#include <cstdint>

namespace mrc::test {

#if defined(__x86_64__)
namespace stepping {

inline std::atomic<uint64_t> steps;
inline std::atomic<greg_t> last_address;
inline std::atomic<bool> is_on;

// A string instruction traps once for each byte, but is counted as one instruction.
inline void on_step(int /*signal*/, siginfo_t* /*info*/, void* context) {
  constexpr greg_t kTrapFlag = 0x100;
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  if (last_address.exchange(registers[REG_RIP]) != registers[REG_RIP]) ++steps;
  registers[REG_EFL] = is_on ? registers[REG_EFL] | kTrapFlag : registers[REG_EFL] & ~kTrapFlag;
}

}  // namespace stepping

template <typename Work>
uint64_t instructions_of(Work work) {
  struct sigaction action {};
  action.sa_sigaction = stepping::on_step;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, nullptr);
  stepping::is_on = true;
  asm volatile("int3" ::: "memory");
  work();
  stepping::is_on = false;
  return stepping::steps.exchange(0);
}
#else
// On other processors the work is done, and every count is 0.
template <typename Work>
uint64_t instructions_of(Work work) {
  work();
  return 0;
}
#endif

}  // namespace mrc::test
