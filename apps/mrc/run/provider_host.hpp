#pragma once

namespace mrc::cli {

// libibverbs loads providers only for devices that it has found. This makes it find one named mrc0,
// in this process and those that it starts.
void prepare_host_for_provider();

}  // namespace mrc::cli
