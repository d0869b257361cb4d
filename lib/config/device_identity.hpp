// What mrc0 says of itself both in the verbs' queries and in sysfs.
#pragma once

#include <cstdint>

namespace mrc::config {

// This is a locally administered OUI.
constexpr uint32_t kVendorId = 0x026D72;

// The GUID comes from a hash of the host's name, so every process of a host gets the same one.
uint64_t node_guid() noexcept;

// Verbs expresses a rate as the codes of a lane's speed and of a width.
struct VerbsRate {
  int64_t gigabits;
  uint8_t speed;
  uint8_t width;
  const char* name;
};
// An unknown rate, which is 0, counts as 100G.
VerbsRate nearest_rate(uint64_t megabits);

}  // namespace mrc::config
