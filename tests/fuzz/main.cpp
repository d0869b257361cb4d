// Under libFuzzer, MRC_FUZZ_TARGET names the target. Without it:
//   fuzz CORPUS            replays the seeds, some mutations of them, and CORPUS/TARGET/*
//   fuzz --seeds DIRECTORY writes the seeds there
#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/random.hpp"
#include "fuzz/targets.hpp"

namespace mrc::fuzz {

void expect(bool holds, const char* what) {
  if (holds) return;
  fmt::print(stderr, "It does not hold that {}.\n", what);
  std::abort();
}

MemoryFile::MemoryFile(Input content) : file_(memfd_create("input", 0)) {
  expect(
      content.empty() || write(file_.get(), content.data(), content.size()) == std::ssize(content),
      "the input is written");
}

std::string MemoryFile::path() const { return fmt::format("/proc/self/fd/{}", file_.get()); }

namespace {

constexpr std::array kTargets{&kFrame,  &kDatagram, &kNeighbour, &kCapture,     &kPcapng,
                              &kTunnel, &kQp,       &kExchange,  &kControl,     &kConfig,
                              &kState,  &kSurvey,   &kRdmaCm,    &kServedClient};

// In a block of just its size, so that a read past it is seen.
void attempt(const FuzzTarget& target, std::string_view input) {
  try {
    target.run(std::vector<uint8_t>(input.begin(), input.end()));
  } catch (const Error&) {
    return;
  }
}

}  // namespace
}  // namespace mrc::fuzz

using namespace mrc;
using namespace mrc::fuzz;

#ifdef MRC_LIBFUZZER

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const FuzzTarget& target = []() -> const FuzzTarget& {
    for (const FuzzTarget* each : kTargets) {
      if (environment("MRC_FUZZ_TARGET") == each->name) return *each;
    }
    throw Error(EINVAL, "MRC_FUZZ_TARGET names no target");
  }();
  attempt(target, text_of({data, size}));
  return 0;
}

#else

namespace {

void replay(const FuzzTarget& target, const std::filesystem::path& corpus, Random& random) {
  constexpr size_t kMutations = 100;
  const auto seeds = target.seeds();
  for (const std::string& seed : seeds) attempt(target, seed);
  for (size_t i = 0; i < kMutations; ++i) {
    std::string input = seeds[random.below(seeds.size())];
    input[random.below(input.size())] = static_cast<char>(random.next());
    attempt(target,
            input.substr(0, random.chance(0.2) ? random.below(input.size()) : input.size()));
  }
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(corpus / target.name, absent)) {
    std::ifstream file(entry.path(), std::ios::binary);
    attempt(target, std::string(std::istreambuf_iterator(file), {}));
  }
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  expect(argc == 2 || argc == 3, "it is given a corpus, or --seeds and a directory");
  const std::filesystem::path directory = argv[argc - 1];
  expect(argc == 3 || std::filesystem::is_directory(directory), "the corpus is a directory");
  const uint64_t seed = std::stoull(environment("MRC_TEST_SEED").value_or("1"));
  expect(std::freopen("/dev/null", "w", stdout) != nullptr, "what is decoded can be discarded");
  Random random(seed);
  for (const FuzzTarget* target : kTargets) {
    if (argc == 2) {
      fmt::print(stderr, "{}, with MRC_TEST_SEED={}\n", target->name, seed);
      replay(*target, directory, random);
      continue;
    }
    size_t number = 0;
    for (const std::string& input : target->seeds())
      replace_file(directory / target->name / fmt::format("seed-{}", number++), input);
  }
  if (argc == 2) fmt::print(stderr, "{} passed\n", kTargets.size());
}

#endif
