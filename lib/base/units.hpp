// Parsers for the sizes, times, rates and other values that users write in flags and config files.
// A unit may be in any letter case, with or without a space before it. Each parser returns nothing
// if the text is invalid.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace mrc::config {

// Parses a size in bytes, such as "4096", "4k", "64 KiB" or "1G". The prefixes k, M and G are
// powers of 1024, with or without the "i".
std::optional<uint64_t> parse_size(std::string_view text);
// Parses a time such as "100us", "1 µs" or "1.5s". The unit is required, except after 0.
std::optional<Duration> parse_duration(std::string_view text);
// Parses a rate in bits per second, such as "25G", "100 Gb/s" or "500Mbps". The prefix (k, M, G or
// T) is a power of 1000, and is required. Letter case matters in one place: "B/s" and "Bps" with a
// capital B are refused, because they could mean bytes.
std::optional<double> parse_rate(std::string_view text);
// Parses a probability such as "1%" or "0.01".
std::optional<double> parse_probability(std::string_view text);
// Parses a whole number that is not negative and has no unit.
std::optional<uint64_t> parse_count(std::string_view text);

// A device runs one engine for each listed core, so this is also the limit on its engines.
constexpr size_t kMostCores = 16;
// Parses a list of up to kMostCores CPU cores, such as "2,4-6". A core may be listed twice, in
// which case two engines share that core.
std::optional<std::vector<unsigned>> parse_cores(std::string_view text);
// Parses a PCI address, with or without its domain, and returns the full form, "0000:3b:00.0".
std::optional<std::string> parse_pci_address(std::string_view text);

// Returns the text without leading and trailing white space.
std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);

}  // namespace mrc::config
