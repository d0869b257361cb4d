// Turns a decoded frame into a line of text or a JSON object, for `mrc decode`. A frame that is cut
// or invalid is described as far as its headers go.
#pragma once

#include <string>

#include "mrc/decode/decoded_frame.hpp"

namespace mrc::cli {

std::string describe(const DecodedFrame& frame);
std::string describe_as_json(const DecodedFrame& frame);

const char* to_string(Verdict verdict);

}  // namespace mrc::cli
