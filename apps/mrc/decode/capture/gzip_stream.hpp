// Decompresses a gzip stream with zlib. zlib's own gzread() is not used, because it waits until its
// buffer is full, and would hold back the frames that come through a pipe.
#pragma once

#include <memory>

#include "mrc/decode/capture/byte_stream.hpp"

namespace mrc::cli {

// Returns the content of `compressed`, which may be several gzip files joined end to end.
std::unique_ptr<ByteStream> gunzip(std::unique_ptr<ByteStream> compressed);

}  // namespace mrc::cli
