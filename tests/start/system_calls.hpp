// Interposed libc and DPDK functions, with which a test makes a step of a device's start-up fail.
#pragma once

#include <string_view>

namespace mrc::test {

// This hook runs before each call that sets up a port, a thread or a descriptor. If the hook
// returns true, the call fails. Calls that DPDK makes internally never fail.
extern bool (*should_fail)(std::string_view call);

// The real DPDK functions are looked up through this dlopen handle.
extern void* dpdk_driver;

}  // namespace mrc::test
