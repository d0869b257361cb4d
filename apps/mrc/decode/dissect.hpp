// Finds the headers of a captured frame, for `mrc decode`.
//
// The device's parser, wire::parse(), gives up at the first thing that the device would not accept.
// A capture needs the opposite: frames are cut, tagged and tunnelled, and every header that is
// there should be shown. The `frame` fuzz target checks that the two agree on the device's frames.
#pragma once

#include <string>

#include "mrc/decode/capture/capture_reader.hpp"
#include "mrc/decode/decoded_frame.hpp"

namespace mrc::cli {

DecodedFrame dissect(const CapturedFrame& captured, const wire::Dialect& dialect);

// `link_type` is one of libpcap's DLT_ values.
bool can_dissect(int link_type);
// Returns the link type's name as tcpdump prints it, or its number if libpcap has no name for it.
std::string link_type_name(int link_type);

}  // namespace mrc::cli
