// Makes DPDK treat descriptors as a library in someone else's process must. DPDK expects to own the
// process: it opens descriptors without O_CLOEXEC, at any time and on several threads, and it
// aborts if its interrupt thread cannot get one. It has no option for either, and afterwards its
// descriptors cannot be told from the program's. DPDK's calls of the C library are therefore
// replaced, so that:
//
// - each descriptor is closed on exec and on fork, and a child inherits no shared mapping;
// - the interrupt thread waits for a free descriptor;
// - a burst that reads or writes a descriptor is no cancellation point.
#pragma once

#include <optional>
#include <string>

namespace mrc::dpdk {

// Call this before the EAL starts. The replacements also reach the drivers that the EAL loads.
void manage_descriptors() noexcept;

// If DPDK has been refused a descriptor since the last call, returns the cause and its remedy.
std::optional<std::string> take_descriptor_shortage();

}  // namespace mrc::dpdk
