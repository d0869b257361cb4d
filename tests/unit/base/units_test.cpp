// Tests of the parsers of sizes, times, rates and probabilities.
#include "base/units.hpp"

#include "support/catch.hpp"

using namespace mrc;
using namespace mrc::config;

TEST_CASE("quantities are read as people write them, or not at all") {
  CHECK(parse_size("4k") == 4096);
  CHECK(parse_size(" 1.5 MiB") == 3 << 19);
  CHECK(parse_size("2G") == 1U << 31);
  CHECK(parse_duration("1 \u00B5s") == Duration(1us));
  CHECK(parse_duration("1.5S") == Duration(1500ms));
  CHECK(parse_rate("100 Gb/s") == 100e9);
  CHECK(parse_probability("0.5 %") == 0.005);
  for (const char* bad : {"", "k", "-1", "1x", "0.5", "nan", "1e99", "0x10"})
    CHECK_FALSE(parse_size(bad));
  CHECK_FALSE(parse_duration("100"));
  CHECK_FALSE(parse_rate("100"));
  CHECK_FALSE(parse_probability("5"));
}
