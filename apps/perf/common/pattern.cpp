#include "perf/common/pattern.hpp"

#include <cstring>

#include "base/error.hpp"
#include "base/random.hpp"

namespace mrc::perf {
namespace {

constexpr uint64_t kStep = 0x9E3779B97F4A7C15;
constexpr size_t kWord = sizeof(uint64_t);

}  // namespace

Pattern::Pattern(uint64_t stream, uint64_t message)
    : message_(message), first_word_(mix(mix(stream) + message)) {}

uint8_t Pattern::at(size_t offset) const {
  return static_cast<uint8_t>((first_word_ + offset / kWord * kStep) >> (offset % kWord * 8));
}

void Pattern::fill(std::span<uint8_t> bytes) const {
  size_t offset = 0;
  for (uint64_t word = first_word_; offset + kWord <= bytes.size();
       offset += kWord, word += kStep) {
    std::memcpy(&bytes[offset], &word, kWord);
  }
  for (; offset < bytes.size(); ++offset) bytes[offset] = at(offset);
}

void Pattern::verify(std::span<const uint8_t> bytes) const {
  uint64_t differences = 0;
  size_t offset = 0;
  for (uint64_t word = first_word_; offset + kWord <= bytes.size();
       offset += kWord, word += kStep) {
    uint64_t found = 0;
    std::memcpy(&found, &bytes[offset], kWord);
    differences |= found ^ word;
  }
  for (offset = differences != 0 ? 0 : offset; offset < bytes.size(); ++offset) {
    if (bytes[offset] == at(offset)) continue;
    throw Error(EBADMSG,
                "data validation failed: byte {} of message {} ({} bytes) is {:#04x}, not {:#04x}",
                offset, message_, bytes.size(), bytes[offset], at(offset));
  }
  if (differences != 0) {
    throw Error(EBADMSG, "data validation failed: message {} was still changing after it completed",
                message_);
  }
}

}  // namespace mrc::perf
