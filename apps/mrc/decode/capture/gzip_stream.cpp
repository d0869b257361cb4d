#include "mrc/decode/capture/gzip_stream.hpp"

#include <zlib.h>

#include "mrc/decode/capture/capture_error.hpp"

namespace mrc::cli {
namespace {

class GzipStream final : public ByteStream {
 public:
  explicit GzipStream(std::unique_ptr<ByteStream> compressed) : compressed_(std::move(compressed)) {
    constexpr int kExpectGzipHeader = 16;
    if (inflateInit2(&zlib_, MAX_WBITS + kExpectGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  ~GzipStream() override { inflateEnd(&zlib_); }

 private:
  size_t produce(std::span<uint8_t> space) override {
    while (!member_ended_ || start_next_member()) {
      // zlib may still hold output, so it runs before there is any wait for more input.
      const auto input = compressed_->peek(0);
      zlib_.next_in = input.data();
      zlib_.avail_in = static_cast<uInt>(input.size());
      zlib_.next_out = space.data();
      zlib_.avail_out = static_cast<uInt>(space.size());
      const int status = inflate(&zlib_, Z_SYNC_FLUSH);
      compressed_->consume(input.size() - zlib_.avail_in);
      member_ended_ = status == Z_STREAM_END;
      // The bytes before any damage are delivered first. zlib repeats its error on the next call.
      if (zlib_.avail_out < space.size()) return space.size() - zlib_.avail_out;
      if (member_ended_) continue;
      if (status != Z_OK && status != Z_BUF_ERROR) {
        throw CaptureError("its gzip data is corrupt ({}); copy the file again",
                           zlib_.msg != nullptr ? zlib_.msg : zError(status));
      }
      if (compressed_->peek(1).empty()) throw cut_off("its gzip data");
    }
    return 0;
  }

  // Returns false at the end of the input. Like gzip, this ignores zeros that pad the file.
  bool start_next_member() {
    for (auto rest = compressed_->peek(1); !rest.empty(); rest = compressed_->peek(1)) {
      if (rest.front() != 0) {
        inflateReset(&zlib_);
        return true;
      }
      compressed_->consume(1);
    }
    return false;
  }

  std::unique_ptr<ByteStream> compressed_;
  z_stream zlib_{};
  // A member is one gzip file within the stream.
  bool member_ended_ = false;
};

}  // namespace

std::unique_ptr<ByteStream> gunzip(std::unique_ptr<ByteStream> compressed) {
  return std::make_unique<GzipStream>(std::move(compressed));
}

}  // namespace mrc::cli
