// A buffered stream of bytes that is read once, from start to end, so that a pipe serves as well as
// a file. A stream waits only for the bytes that its reader asks for, and so a frame can be printed
// as soon as it has arrived. A failure to read throws a CaptureError.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/non_movable.hpp"

namespace mrc::cli {

class ByteStream : NonMovable {
 public:
  virtual ~ByteStream() = default;

  // Returns the bytes that have arrived and are not yet consumed. There are at least `least` of
  // them, unless the stream has ended. They stay valid until the next call of peek() or skip().
  std::span<const uint8_t> peek(size_t least);
  // Steps over bytes that peek() has returned.
  void consume(size_t count) { begin_ += count; }
  // Steps over any number of bytes without storing them. Returns false if the stream ends first.
  bool skip(size_t count);

 private:
  // Waits for at least one byte, and returns how many were stored in `space`, or 0 at the end.
  virtual size_t produce(std::span<uint8_t> space) = 0;

  std::vector<uint8_t> buffer_ = std::vector<uint8_t>(size_t{64} << 10);
  size_t begin_ = 0;
  size_t end_ = 0;
};

// Opens a file or a FIFO, or standard input if `path` is "-". The stream calls `before_waiting`
// before each read that may block.
std::unique_ptr<ByteStream> open_stream(const std::string& path,
                                        std::function<void()> before_waiting);

}  // namespace mrc::cli
