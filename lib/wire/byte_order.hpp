// Unsigned integers in network byte order, for the fields of packet headers. A field needs no
// alignment. It has no implicit conversion either, so a forgotten byte swap does not compile.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace mrc::wire {

static_assert(std::endian::native == std::endian::little, "only little-endian hosts are supported");

// `T` is the type of the value in host order, and `Bytes` is the field's width on the wire. The two
// sizes differ only for 24-bit fields.
template <typename T, size_t Bytes = sizeof(T)>
class BigEndian {
 public:
  T get() const {
    if constexpr (Bytes == 3) {
      return T{bytes_[0]} << 16 |
             swapped(std::bit_cast<uint16_t>(std::array{bytes_[1], bytes_[2]}));
    } else {
      return swapped(std::bit_cast<T>(bytes_));
    }
  }

  void set(T value) {
    if constexpr (Bytes == 3) {
      bytes_ = {static_cast<uint8_t>(value >> 16), static_cast<uint8_t>(value >> 8),
                static_cast<uint8_t>(value)};
    } else {
      bytes_ = std::bit_cast<decltype(bytes_)>(swapped(value));
    }
  }

 private:
  static uint16_t swapped(uint16_t value) { return __builtin_bswap16(value); }
  static uint32_t swapped(uint32_t value) { return __builtin_bswap32(value); }
  static uint64_t swapped(uint64_t value) { return __builtin_bswap64(value); }

  std::array<uint8_t, Bytes> bytes_;
};

using Be16 = BigEndian<uint16_t>;
using Be24 = BigEndian<uint32_t, 3>;
using Be32 = BigEndian<uint32_t>;
using Be64 = BigEndian<uint64_t>;

}  // namespace mrc::wire
