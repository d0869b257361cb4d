#include "mrc/decode/capture/open_capture.hpp"

#include <array>
#include <cstring>
#include <string_view>

#include "mrc/decode/capture/capture_error.hpp"
#include "mrc/decode/capture/gzip_stream.hpp"
#include "mrc/decode/capture/pcap_reader.hpp"
#include "mrc/decode/capture/pcapng_reader.hpp"

namespace mrc::cli {
namespace {

constexpr std::string_view kGzipMagic = "\x1F\x8B";
constexpr std::string_view kPcapngMagic = "\n\r\r\n";

struct Compressor {
  std::string_view magic;
  const char* name;
  // This command writes a file's content to standard output.
  const char* unpack;
};

constexpr std::array kOtherCompressors{
    Compressor{"\x28\xB5\x2F\xFD", "zstd", "zstd -dc"},
    Compressor{"\x04\x22\x4D\x18", "lz4", "lz4 -dc"},
    Compressor{"\xFD\x37\x7A\x58", "xz", "xz -dc"},
    Compressor{"BZh", "bzip2", "bzip2 -dc"},
    Compressor{"PK\3\4", "zip", "unzip -p"},
    Compressor{kGzipMagic, "gzip more than once", "gzip -dc"},
};

bool starts_with_magic(ByteStream& stream, std::string_view magic) {
  const auto start = stream.peek(magic.size());
  return start.size() >= magic.size() && std::memcmp(start.data(), magic.data(), magic.size()) == 0;
}

}  // namespace

std::unique_ptr<CaptureReader> open_capture(std::unique_ptr<ByteStream> stream) {
  if (starts_with_magic(*stream, kGzipMagic)) stream = gunzip(std::move(stream));
  if (stream->peek(1).empty()) {
    throw CaptureError("it is empty; check that the program that captures has started");
  }
  for (const Compressor& compressor : kOtherCompressors) {
    if (starts_with_magic(*stream, compressor.magic)) {
      throw CaptureError("it is compressed with {}; run `{} FILE | mrc decode -`", compressor.name,
                         compressor.unpack);
    }
  }
  if (starts_with_magic(*stream, kPcapngMagic)) return read_pcapng(std::move(stream));
  return read_pcap(std::move(stream));
}

}  // namespace mrc::cli
