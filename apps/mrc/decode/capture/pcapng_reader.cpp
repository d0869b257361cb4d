#include "mrc/decode/capture/pcapng_reader.hpp"

#include <pcap/dlt.h>

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "mrc/decode/capture/capture_error.hpp"

namespace mrc::cli {
namespace {

enum class BlockType : uint32_t {
  kInterface = 1,
  kObsoletePacket = 2,
  kSimplePacket = 3,
  kEnhancedPacket = 6,
  kSectionHeader = 0x0A0D0D0A,
};

// A block has its type and length before its body, and its length again behind the body.
constexpr size_t kBlockHead = 8;
constexpr size_t kBlockTail = 4;
// These two limits bound the memory that a damaged file can claim.
constexpr size_t kLargestBlock = size_t{16} << 20;
constexpr size_t kMostInterfaces = size_t{1} << 16;

CaptureError corrupt_block(const std::string& fault) {
  return CaptureError("{}; copy the file again", fault);
}

// Takes the fields of a block one after another, and throws if they overrun the block.
class BlockFields {
 public:
  BlockFields(std::span<const uint8_t> bytes, bool swapped) : rest_(bytes), swapped_(swapped) {}

  size_t left() const { return rest_.size(); }

  std::span<const uint8_t> bytes(size_t count) {
    if (count > left()) throw corrupt_block("a block is too short for its contents");
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }

  template <typename Number>
  Number number() {
    std::array<uint8_t, sizeof(Number)> copy{};
    std::ranges::copy(bytes(copy.size()), copy.begin());
    if (swapped_) std::ranges::reverse(copy);
    return std::bit_cast<Number>(copy);
  }

 private:
  std::span<const uint8_t> rest_;
  bool swapped_;
};

struct CaptureInterface {
  int link_type;
  // A snap length of 0 means that there is no limit.
  uint32_t snap_length;
  uint64_t ticks_per_second = 1'000'000;
  int64_t offset_seconds = 0;

  CaptureTime time_of(uint64_t ticks) const {
    constexpr CaptureTime kSecond = 1'000'000'000;
    return ticks * kSecond / ticks_per_second + offset_seconds * kSecond;
  }
};

// The resolution is a negative power of ten or, if its top bit is set, of two.
uint64_t ticks_per_second_of(uint8_t resolution) {
  const uint64_t base = (resolution & 0x80) != 0 ? 2 : 10;
  uint64_t ticks = 1;
  for (int power = 0; power < (resolution & 0x7F); ++power) {
    if (__builtin_mul_overflow(ticks, base, &ticks)) {
      throw corrupt_block("an interface's time resolution is too fine for 64 bits");
    }
  }
  return ticks;
}

class PcapngReader final : public CaptureReader {
 public:
  explicit PcapngReader(std::unique_ptr<ByteStream> stream) : stream_(std::move(stream)) {
    read_block();
  }

  std::optional<CapturedFrame> next() override {
    while (!stream_->peek(1).empty()) {
      if (auto frame = read_block()) return frame;
    }
    return std::nullopt;
  }

  std::optional<int> only_link_type() const override { return std::nullopt; }

 private:
  // Returns the block's frame, if it has one.
  std::optional<CapturedFrame> read_block() {
    BlockFields head = peek(kBlockHead + kBlockTail);
    const auto type = head.number<BlockType>();
    // A section header's type reads the same in both byte orders, but its length does not.
    if (type == BlockType::kSectionHeader) learn_byte_order();
    BlockFields length_field(head.bytes(sizeof(uint32_t)), swapped_);
    const size_t length = length_field.number<uint32_t>();
    if (length < kBlockHead + kBlockTail || length % 4 != 0) {
      throw corrupt_block(fmt::format("a block has the impossible length {}", length));
    }
    switch (type) {
      case BlockType::kSectionHeader: start_section(take_body(length)); break;
      case BlockType::kInterface: add_interface(take_body(length)); break;
      case BlockType::kSimplePacket: return simple_packet(take_body(length));
      case BlockType::kObsoletePacket:
      case BlockType::kEnhancedPacket: return timed_packet(type, take_body(length));
      default: skip_block(length);
    }
    return std::nullopt;
  }

  BlockFields peek(size_t size) {
    const auto bytes = stream_->peek(size);
    if (bytes.size() < size) throw cut_off("a block");
    return {bytes.first(size), swapped_};
  }

  void learn_byte_order() {
    constexpr uint32_t kMagic = 0x1A2B3C4D;
    BlockFields head = peek(kBlockHead + sizeof kMagic);
    head.bytes(kBlockHead);
    const auto magic = head.number<uint32_t>();
    if (magic == kMagic) return;
    if (magic != __builtin_bswap32(kMagic)) throw corrupt_block("a section has no byte-order mark");
    swapped_ = !swapped_;
  }

  static void check_tail(BlockFields tail, size_t length) {
    if (tail.number<uint32_t>() != length) throw corrupt_block("a block's two lengths differ");
  }

  BlockFields take_body(size_t length) {
    if (length > kLargestBlock) {
      throw corrupt_block(fmt::format("a block claims to have {} bytes", length));
    }
    BlockFields block = peek(length);
    stream_->consume(length);
    const auto body = block.bytes(length - kBlockTail).subspan(kBlockHead);
    check_tail(block, length);
    return {body, swapped_};
  }

  void skip_block(size_t length) {
    if (!stream_->skip(length - kBlockTail)) throw cut_off("a block");
    check_tail(peek(kBlockTail), length);
    stream_->consume(kBlockTail);
  }

  void start_section(BlockFields body) {
    body.number<uint32_t>();  // This is the byte-order mark.
    if (const auto major = body.number<uint16_t>(); major != 1) {
      throw CaptureError("it has pcapng version {}; convert it to version 1 with editcap", major);
    }
    interfaces_.clear();
  }

  void add_interface(BlockFields body) {
    constexpr uint16_t kEndOfOptions = 0;
    constexpr uint16_t kTimeResolution = 9;
    constexpr uint16_t kTimeOffset = 14;
    // Raw IP is the one link type that we decode whose number in a file is not its DLT_ value.
    constexpr uint16_t kRawIpInFiles = 101;
    if (interfaces_.size() == kMostInterfaces) {
      throw CaptureError("a section has more than {} interfaces; merge fewer files at a time",
                         kMostInterfaces);
    }
    const auto link_type = body.number<uint16_t>();
    body.number<uint16_t>();  // This field is reserved.
    CaptureInterface added{link_type == kRawIpInFiles ? DLT_RAW : link_type,
                           body.number<uint32_t>()};
    while (body.left() > 0) {
      const auto code = body.number<uint16_t>();
      const size_t size = body.number<uint16_t>();
      if (code == kEndOfOptions) break;
      BlockFields value(body.bytes((size + 3) / 4 * 4).first(size), swapped_);
      if (code == kTimeResolution) {
        added.ticks_per_second = ticks_per_second_of(value.number<uint8_t>());
      }
      if (code == kTimeOffset) added.offset_seconds = value.number<int64_t>();
    }
    interfaces_.push_back(added);
  }

  const CaptureInterface& interface_at(uint32_t index) const {
    if (index >= interfaces_.size()) {
      throw corrupt_block(fmt::format("a packet is from the undeclared interface {}", index));
    }
    return interfaces_[index];
  }

  CapturedFrame timed_packet(BlockType type, BlockFields body) const {
    const bool obsolete = type == BlockType::kObsoletePacket;
    const auto& source = interface_at(obsolete ? body.number<uint16_t>() : body.number<uint32_t>());
    if (obsolete) body.number<uint16_t>();  // This counts dropped packets.
    const uint64_t upper_ticks = body.number<uint32_t>();
    const uint64_t ticks = upper_ticks << 32 | body.number<uint32_t>();
    const auto captured = body.number<uint32_t>();
    const auto length = body.number<uint32_t>();
    return {source.link_type, body.bytes(captured), length, source.time_of(ticks)};
  }

  // The block does not say how much was captured, so the first interface's snap length decides.
  CapturedFrame simple_packet(BlockFields body) const {
    const CaptureInterface& source = interface_at(0);
    const auto length = body.number<uint32_t>();
    const size_t captured = source.snap_length == 0 ? length : std::min(length, source.snap_length);
    return {source.link_type, body.bytes(std::min(captured, body.left())), length, std::nullopt};
  }

  std::unique_ptr<ByteStream> stream_;
  // Whether this section's byte order differs from the host's.
  bool swapped_ = false;
  std::vector<CaptureInterface> interfaces_;
};

}  // namespace

std::unique_ptr<CaptureReader> read_pcapng(std::unique_ptr<ByteStream> stream) {
  return std::make_unique<PcapngReader>(std::move(stream));
}

}  // namespace mrc::cli
