// Chooses the reader for a capture by the capture's first bytes, and never by the file's name.
#pragma once

#include <memory>

#include "mrc/decode/capture/byte_stream.hpp"
#include "mrc/decode/capture/capture_reader.hpp"

namespace mrc::cli {

// Throws a CaptureError unless the stream holds pcap or pcapng, plain or compressed with gzip.
std::unique_ptr<CaptureReader> open_capture(std::unique_ptr<ByteStream> stream);

}  // namespace mrc::cli
