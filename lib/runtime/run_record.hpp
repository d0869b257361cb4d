// Tells `mrc run` how far this process has used the device, so that a program which quietly fell
// back to another transport can be pointed out at its end. config/preload.h describes the record.
#pragma once

#include <cstdint>

namespace mrc::runtime {

// A program that only queries the device, as ibv_devinfo does, has used it for all that it wanted.
// One that has a PD meant to send.
enum class Use : uint8_t { kQueried, kPrepared, kConnected };

// Only the first call for each kind of use touches the file. The caller holds no engine's lock.
void record_use(Use use) noexcept;

}  // namespace mrc::runtime
