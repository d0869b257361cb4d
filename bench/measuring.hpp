// The timer and the buffer that the benchmark programs share.
#pragma once

#include <sys/mman.h>

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>

template <typename Work>
double nanoseconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return static_cast<double>((std::chrono::steady_clock::now() - start).count());
}

// A program's buffer, on transparent huge pages and already touched.
class HugeBuffer {
 public:
  explicit HugeBuffer(size_t size) : size_(size) {
    constexpr size_t kHugePage = 2 << 20;
    const size_t rounded = (size + kHugePage - 1) / kHugePage * kHugePage;
    bytes_.reset(static_cast<uint8_t*>(std::aligned_alloc(kHugePage, rounded)));
    if (!bytes_) throw std::bad_alloc();
    madvise(data(), rounded, MADV_HUGEPAGE);
    std::memset(data(), 0x5A, size);
  }

  uint8_t* data() const { return bytes_.get(); }
  size_t size() const { return size_; }

 private:
  std::unique_ptr<uint8_t, decltype(&std::free)> bytes_{nullptr, std::free};
  size_t size_;
};
