// The calls that librdmacm makes on /dev/infiniband/rdma_cm, which the preload passes on to here.
// Each write is a command in the layout of <rdma/rdma_user_cm.h>, which is a stable kernel ABI.
// config/preload.h says what these functions return.
#pragma once

#include <sys/types.h>

#include <cstdint>

namespace mrc::cm {

// `guid` is the device's node GUID, by which librdmacm finds it.
int open_channel(uint64_t guid) noexcept;
// This is a cancellation point while it waits for an event.
ssize_t write_command(int fd, const void* command, size_t size);
int close_channel(int fd) noexcept;

}  // namespace mrc::cm
