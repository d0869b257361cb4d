#include "mrc/decode/capture/byte_stream.hpp"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <cstring>

#include "base/unique_fd.hpp"
#include "mrc/decode/capture/capture_error.hpp"

namespace mrc::cli {
namespace {

class FileStream final : public ByteStream {
 public:
  // open_file() is of no use here, because a FIFO must wait for its writer.
  FileStream(const std::string& path, std::function<void()> before_waiting)
      : file_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                          : open(path.c_str(), O_RDONLY | O_CLOEXEC)),
        before_waiting_(std::move(before_waiting)) {
    if (!file_) throw CaptureError("{}", errno_text());
  }

 private:
  size_t produce(std::span<uint8_t> space) override {
    before_waiting_();
    while (true) {
      const ssize_t count = read(file_.get(), space.data(), space.size());
      if (count >= 0) return static_cast<size_t>(count);
      if (errno != EAGAIN && errno != EINTR) throw CaptureError("{}", errno_text());
      // The parent process may have made standard input non-blocking.
      pollfd readable{file_.get(), POLLIN, 0};
      poll(&readable, 1, -1);
    }
  }

  UniqueFd file_;
  std::function<void()> before_waiting_;
};

}  // namespace

std::span<const uint8_t> ByteStream::peek(size_t least) {
  if (end_ - begin_ < least) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    if (buffer_.size() < least) buffer_.resize(least);
    while (end_ < least) {
      const size_t count = produce(std::span(buffer_).subspan(end_));
      if (count == 0) break;
      end_ += count;
    }
  }
  return std::span(buffer_).subspan(begin_, end_ - begin_);
}

bool ByteStream::skip(size_t count) {
  while (count > 0) {
    const size_t step = std::min(count, peek(1).size());
    if (step == 0) return false;
    consume(step);
    count -= step;
  }
  return true;
}

std::unique_ptr<ByteStream> open_stream(const std::string& path,
                                        std::function<void()> before_waiting) {
  return std::make_unique<FileStream>(path, std::move(before_waiting));
}

}  // namespace mrc::cli
