// Turns a parsed frame into a line of text or a JSON object, for `mrc decode`. A frame that failed
// to parse is described as far as its headers were read.
#pragma once

#include <string>

#include "wire/packet.hpp"

namespace mrc::cli {

struct DecodedFrame {
  wire::ParseResult result;
  wire::Packet packet;  // The packet points into the frame's bytes, which must outlive it.
};

std::string describe(const DecodedFrame& frame);
std::string describe_as_json(const DecodedFrame& frame);

const char* to_string(wire::ParseResult result);

}  // namespace mrc::cli
