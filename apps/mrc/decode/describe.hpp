// A frame in words, or as JSON.
#pragma once

#include <string>

#include "wire/packet.hpp"

namespace mrc::cli {

struct DecodedFrame {
  wire::ParseResult result;
  wire::Packet packet;
};

std::string describe(const DecodedFrame& frame);
std::string describe_as_json(const DecodedFrame& frame);

const char* to_string(wire::ParseResult result);

}  // namespace mrc::cli
