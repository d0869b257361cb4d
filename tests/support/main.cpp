// The main function of the unit tests and the API tests. It prints the seed and runs Catch2.
#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#endif

#include "base/environment.hpp"
#include "support/catch.hpp"

namespace mrc::test {

uint64_t seed() { return std::stoull(environment("MRC_TEST_SEED").value_or("1")); }
bool full_run() { return environment("MRC_TEST_FULL").has_value(); }

}  // namespace mrc::test

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  fmt::print("MRC_TEST_SEED={}\n", mrc::test::seed());
  return Catch::Session().run(argc, argv);
}
