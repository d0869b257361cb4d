// Prepares the host for `mrc run --via provider`. libibverbs loads a provider plug-in only for a
// device that it has found, and no kernel driver reports mrc0.
#pragma once

namespace mrc::cli {

// Makes libibverbs find a device named mrc0, in this process and in its children. This may move the
// process into new mount and user namespaces, or, as root, create a Soft-RoCE device.
void prepare_host_for_provider();

}  // namespace mrc::cli
