// Reads the classic pcap format, in all its variants, with libpcap.
#pragma once

#include <memory>

#include "mrc/decode/capture/byte_stream.hpp"
#include "mrc/decode/capture/capture_reader.hpp"

namespace mrc::cli {

// Reads the file's header, and throws a CaptureError if libpcap refuses it.
std::unique_ptr<CaptureReader> read_pcap(std::unique_ptr<ByteStream> stream);

}  // namespace mrc::cli
