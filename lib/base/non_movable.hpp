// A base class that forbids copying and moving. Derive from it when other objects keep pointers to
// yours.
#pragma once

namespace mrc {

class NonMovable {
 public:
  NonMovable(const NonMovable&) = delete;
  NonMovable& operator=(const NonMovable&) = delete;

 protected:
  NonMovable() = default;
  ~NonMovable() = default;
};

}  // namespace mrc
