#include "config/device_identity.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "base/random.hpp"

namespace mrc::config {

uint64_t node_guid() noexcept {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  uint64_t hash = 0;
  for (const char letter : host) hash = mix(hash + static_cast<uint8_t>(letter));
  return uint64_t{kVendorId} << 40 | hash >> 24;
}

VerbsRate nearest_rate(uint64_t megabits) {
  static constexpr std::array<VerbsRate, 8> kRates{{{10, 4, 1, "1X QDR"},
                                                    {25, 32, 1, "1X EDR"},
                                                    {40, 4, 2, "4X QDR"},
                                                    {50, 64, 1, "1X HDR"},
                                                    {100, 32, 2, "4X EDR"},
                                                    {200, 64, 2, "4X HDR"},
                                                    {400, 128, 2, "4X NDR"},
                                                    {800, 128, 4, "8X NDR"}}};
  const int64_t gigabits = megabits == 0 ? 100 : static_cast<int64_t>(megabits / 1000);
  return std::ranges::min(
      kRates, {}, [&](const VerbsRate& rate) { return std::abs(rate.gigabits - gigabits); });
}

}  // namespace mrc::config
