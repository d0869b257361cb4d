// Everything that reads what strangers write. A target may refuse its input with an Error; anything
// else that it throws, and any broken expectation, is a finding.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/unique_fd.hpp"

namespace mrc::fuzz {

using Input = std::span<const uint8_t>;

struct FuzzTarget {
  const char* name;
  void (*run)(Input);
  std::vector<std::string> (*seeds)();
};

extern const FuzzTarget kFrame, kDatagram, kNeighbour, kCapture, kPcapng, kTunnel, kQp, kExchange,
    kControl, kConfig, kState, kSurvey, kRdmaCm, kServedClient;

// Returns a frame of each kind that two nodes send, in each encapsulation.
std::vector<std::string> recorded_frames();

// Aborts unless it holds.
void expect(bool holds, const char* what);

inline std::string_view text_of(Input input) {
  return {reinterpret_cast<const char*>(input.data()), input.size()};
}

class MemoryFile {
 public:
  explicit MemoryFile(Input content);
  std::string path() const;

 private:
  UniqueFd file_;
};

}  // namespace mrc::fuzz
