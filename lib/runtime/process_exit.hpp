// The two points at which the library takes part in the end of its process.
#pragma once

namespace mrc::runtime {

// Makes exit() call `work` after the program's exit handlers, its global destructors and every
// library's ELF destructors, all of which may still use the device. Call this from an ELF
// destructor.
void run_last_at_exit(void (*work)());

// A process whose main thread has called pthread_exit ends with its last thread. The library's
// threads and DPDK's would keep it alive for ever, and DPDK's cannot be stopped and started again.
// This function therefore starts a thread, unless one is running, which ends the process in the
// usual way, by exit(0), once no thread of the program is left. Call this before starting any
// lasting thread.
void end_process_with_program();

}  // namespace mrc::runtime
