#pragma once

#include <string_view>

namespace mrc::test {

// Asked before each call that the program makes to set up a port, a thread or a descriptor. If it
// says true, the call fails instead. Calls that DPDK makes on the way are its own affair.
extern bool (*should_fail)(std::string_view call);

// Where the real DPDK is found.
extern void* dpdk_driver;

}  // namespace mrc::test
