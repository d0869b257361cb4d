// What `mrc decode` reads: whole capture files, pcapng blocks, and frames with tags and tunnels.
#include <pcap/dlt.h>
#include <zlib.h>

#include <algorithm>
#include <array>

#include "fuzz/targets.hpp"
#include "mrc/decode/capture/pcapng_reader.hpp"
#include "mrc/decode/decode.hpp"
#include "mrc/decode/describe.hpp"
#include "mrc/decode/dissect.hpp"

namespace mrc::fuzz {
namespace {

std::string words(std::initializer_list<size_t> values, bool big_endian = false) {
  std::string bytes;
  for (const size_t value : values) {
    for (const int byte : {0, 1, 2, 3}) {
      bytes += static_cast<char>(value >> 8 * (big_endian ? 3 - byte : byte));
    }
  }
  return bytes;
}

// The file has a block of each type that the reader knows, and one that it skips.
std::string pcapng_of(const std::string& frame, bool big_endian) {
  const auto halves = [&](size_t first, size_t second) {
    return big_endian ? first << 16 | second : second << 16 | first;
  };
  const auto block = [&](size_t type, std::initializer_list<size_t> fields, std::string data = "") {
    data.resize((data.size() + 3) / 4 * 4);
    const size_t length = 12 + 4 * fields.size() + data.size();
    return words({type, length}, big_endian) + words(fields, big_endian) + data +
           words({length}, big_endian);
  };
  const size_t size = frame.size();
  return block(0x0A0D0D0A, {0x1A2B3C4D, halves(1, 0), 0, 0}) +
         block(1, {halves(DLT_EN10MB, 0), 0, halves(9, 1), 0x09000009, halves(14, 8), 1, 1, 0}) +
         block(1, {halves(101, 0), 128}) + block(6, {0, 1, 2, size, size}, frame) +
         block(5, {0, 0, 0}) + block(3, {size}, frame) +
         block(2, {halves(1, 0), 1, 2, size - 14, size}, frame.substr(14));
}

std::string gzip_of(const std::string& content) {
  z_stream zlib{};
  // Stored blocks let a mutation change the content, and not only break the compression.
  deflateInit2(&zlib, Z_NO_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&zlib, content.size()) + 64, '\0');
  zlib.next_in = reinterpret_cast<const Bytef*>(content.data());
  zlib.avail_in = static_cast<uInt>(content.size());
  zlib.next_out = reinterpret_cast<Bytef*>(packed.data());
  zlib.avail_out = static_cast<uInt>(packed.size());
  expect(deflate(&zlib, Z_FINISH) == Z_STREAM_END, "the seed is compressed");
  packed.resize(zlib.total_out);
  deflateEnd(&zlib);
  return packed;
}

std::vector<std::string> pcapng_files() {
  std::vector<std::string> files;
  for (const std::string& frame : recorded_frames()) {
    files.push_back(pcapng_of(frame, false) + pcapng_of(frame, true));
  }
  return files;
}

std::vector<std::string> capture_files() {
  std::vector<std::string> files;
  for (const std::string& frame : recorded_frames()) {
    const std::string pcap =
        words({0xA1B2C3D4, 0x40002, 0, 0, 0xFFFF, DLT_EN10MB, 1, 2, frame.size(), frame.size()}) +
        frame;
    const std::string pcapng = pcapng_of(frame, false);
    files.insert(files.end(), {pcap, pcapng, gzip_of(pcap), gzip_of(pcapng) + gzip_of(pcapng)});
  }
  return files;
}

void decode_capture(Input input) {
  const MemoryFile file(input);
  cli::decode({file.path(), input.size() % 2 == 0});
}

// Delivers its bytes a few at a time, as a pipe may.
class Trickle final : public cli::ByteStream {
 public:
  explicit Trickle(Input input) : rest_(input) {}

 private:
  size_t produce(std::span<uint8_t> space) override {
    const size_t count = std::min({space.size(), rest_.size(), rest_.size() % 13 + 1});
    std::copy_n(rest_.begin(), count, space.begin());
    rest_ = rest_.subspan(count);
    return count;
  }

  Input rest_;
};

void read_blocks(Input input) {
  const auto reader = cli::read_pcapng(std::make_unique<Trickle>(input));
  // The frames lie in the stream's buffer, where ASan would not see one that is too long.
  std::string_view unread = text_of(input);
  while (const auto frame = reader->next()) {
    const size_t start = unread.find(text_of(frame->bytes));
    expect(start != std::string_view::npos, "each frame is a later part of the file");
    unread.remove_prefix(start + frame->bytes.size());
  }
}

// An input's first byte is an index into this list, and the rest is the frame.
constexpr std::array kLinkTypes{DLT_EN10MB, DLT_RAW,        DLT_LINUX_SLL,
                                DLT_NULL,   DLT_LINUX_SLL2, DLT_PPP};

std::vector<std::string> tunnelled_frames() {
  const auto network = [](std::initializer_list<size_t> values) { return words(values, true); };
  const auto ipv4 = [&](size_t protocol) {
    return '\1' + network({0x4500FFFF, 0, protocol << 16, 1, 2});
  };
  const auto ipv6 = [&](size_t protocol) {
    return '\1' + network({0x60000000, 0xFFFF0000 | protocol << 8, 0, 0, 0, 1, 0, 0, 0, 2});
  };
  const auto udp = [&](size_t port) { return ipv4(17) + network({port, 0}); };
  // Each of these is followed by an Ethernet frame.
  const std::array wrappings{
      '\0' + network({0, 0, 0, 0x88A80001, 0x81000002}) + "\x65\x58",
      '\2' + network({0, 0, 0, 3}),
      '\3' + network({2}) + ipv4(143).substr(1),
      '\4' + network({0x65580000, 0, 0, 0, 0}),
      ipv4(47) + network({0xB0006558, 0, 1, 2}),
      ipv4(47) + network({0x88BE}),
      ipv4(47) + network({0x100088BE, 1, 0x10000000, 0}),
      ipv4(47) + network({0x22EB, 0x20000000, 0, 1, 0, 0}),
      ipv4(47) + network({0x8949}) + std::string(22, '\0'),
      ipv6(0) + network({44U << 24, 0, 143U << 24 | 1, 0}),
      ipv6(41) + ipv6(4).substr(1) + ipv4(143).substr(1),
      udp(4789) + network({0x08000000, 0x100}),
      udp(4790) + network({0x0C000003, 0x100}),
      udp(6081) + network({0x01006558, 0x100, 0}),
      udp(6635) + network({0x1000, 0x2100, 0}),
  };
  const auto frames = recorded_frames();
  std::vector<std::string> seeds;
  for (size_t i = 0; i < std::max(frames.size(), wrappings.size()); ++i) {
    seeds.push_back(wrappings[i % wrappings.size()] + frames[i % frames.size()]);
  }
  return seeds;
}

void describe_tunnelled(Input input) {
  if (input.empty()) return;
  const cli::DecodedFrame frame =
      cli::dissect({kLinkTypes[input[0] % kLinkTypes.size()], input.subspan(1), input.size()}, {});
  describe(frame);
  describe_as_json(frame);
  expect(frame.can_check_icrc() || !frame.why_unchecked.empty() ||
             frame.verdict == cli::Verdict::kNotMrc || frame.packet.trim != wire::Trim::kNone,
         "an iCRC is checked, or the decoder says why it is not");
}

}  // namespace

const FuzzTarget kCapture{"capture", decode_capture, capture_files};
const FuzzTarget kPcapng{"pcapng", read_blocks, pcapng_files};
const FuzzTarget kTunnel{"tunnel", describe_tunnelled, tunnelled_frames};

}  // namespace mrc::fuzz
