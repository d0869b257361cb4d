// Quantities as people write them: in any letter case, with or without a space before the unit.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace mrc::config {

// "4096", "4k", "64 KiB", "1G". The multiples are binary.
std::optional<uint64_t> parse_size(std::string_view text);
// "100us", "1 µs", "1.5s". The unit is required, except after 0.
std::optional<Duration> parse_duration(std::string_view text);
// In bits per second: "25G", "100 Gb/s", "500Mbps". The multiples are decimal, and required.
std::optional<double> parse_rate(std::string_view text);
// "1%" or "0.01".
std::optional<double> parse_probability(std::string_view text);
std::optional<uint64_t> parse_count(std::string_view text);

constexpr size_t kMostCores = 16;
// "2,4-6", of up to kMostCores. A core may come twice.
std::optional<std::vector<unsigned>> parse_cores(std::string_view text);
// In its full form, "0000:3b:00.0". The domain may be left out.
std::optional<std::string> parse_pci_address(std::string_view text);

std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);

}  // namespace mrc::config
