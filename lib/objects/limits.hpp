// The device's resource limits. The create calls enforce them, and ibv_query_device reports them.
#pragma once

#include <cstdint>

namespace mrc::api {

constexpr int kMaxQps = 1 << 18;
constexpr int kMaxQueueDepth = 1 << 15;
constexpr int kMaxCqEntries = 1 << 22;
constexpr int kMaxRegions = 1 << 22;
constexpr int kMaxInline = 1024;

}  // namespace mrc::api
