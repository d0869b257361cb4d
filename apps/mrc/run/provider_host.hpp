// Prepares the host for `mrc run --via provider`. libibverbs loads a provider plug-in only for a
// device that it has found, and no kernel driver reports mrc0.
#pragma once

namespace mrc::cli {

// Makes libibverbs find a device named mrc0, in this process and in its children. On a kernel with
// RDMA support, libibverbs lists only the kernel's devices, so this function creates a Soft-RoCE
// device as a placeholder, which needs root. On any other kernel it fakes the device's sysfs
// entries and its file in /dev, which may move the process into new mount and user namespaces.
// Throws an Error that gives the remedy if a step is not permitted.
void prepare_host_for_provider();

}  // namespace mrc::cli
