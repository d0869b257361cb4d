// Reads the pcapng format. libpcap refuses a file whose interfaces differ in link type or snap
// length, or whose sections differ in byte order, and merged captures are often like that.
//
// A pcapng file is a sequence of blocks. A section header block sets the byte order and starts a
// new list of interfaces, and each packet block names an interface from that list. Blocks that hold
// no packet, such as statistics, are skipped.
#pragma once

#include <memory>

#include "mrc/decode/capture/byte_stream.hpp"
#include "mrc/decode/capture/capture_reader.hpp"

namespace mrc::cli {

// Reads the section header with which the stream must start, and throws a CaptureError if that
// header is invalid.
std::unique_ptr<CaptureReader> read_pcapng(std::unique_ptr<ByteStream> stream);

}  // namespace mrc::cli
