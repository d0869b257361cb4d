// A position in the captured bytes of a frame, from which the dissectors take one header after
// another. A header is taken only if all of its bytes were captured.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace mrc::cli {

class Cursor {
 public:
  explicit Cursor(std::span<const uint8_t> bytes) : rest_(bytes) {}

  std::span<const uint8_t> rest() const { return rest_; }
  size_t left() const { return rest_.size(); }

  // Returns the header that lies at the cursor, or null if too few bytes are left.
  template <typename Header>
  const Header* peek() const {
    static_assert(alignof(Header) == 1);
    return left() < sizeof(Header) ? nullptr : reinterpret_cast<const Header*>(rest_.data());
  }

  // Points `header` at the next bytes and steps over them, or returns false if too few are left.
  template <typename Header>
  bool take(const Header*& header) {
    header = peek<Header>();
    return skip(sizeof(Header));
  }

  // Returns false, and stays in place, if too few bytes are left.
  bool skip(size_t count) {
    if (count > left()) return false;
    rest_ = rest_.subspan(count);
    return true;
  }

  // Drops whatever lies more than `count` bytes ahead, such as Ethernet's padding and FCS.
  void limit_to(size_t count) { rest_ = rest_.first(std::min(count, left())); }

 private:
  std::span<const uint8_t> rest_;
};

}  // namespace mrc::cli
