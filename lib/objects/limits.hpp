// The device's resource limits. The create calls enforce them, and ibv_query_device reports all but
// kMaxInline, for which it has no field.
#pragma once

#include <cstdint>

namespace mrc::api {

constexpr int kMaxQps = 1 << 18;
// A send queue, a receive queue or an SRQ holds at most this many work requests.
constexpr int kMaxQueueDepth = 1 << 15;
constexpr int kMaxCqEntries = 1 << 22;
constexpr int kMaxSrqs = 1 << 16;
constexpr int kMaxAddressHandles = 1 << 22;
constexpr int kMaxRegions = 1 << 22;
// A work request carries at most this many bytes of inline data.
constexpr int kMaxInline = 1024;

}  // namespace mrc::api
