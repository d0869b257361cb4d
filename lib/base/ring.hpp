// A FIFO queue in a circular buffer, for use by one thread at a time. The ring allocates only in
// its constructor and in reserve(), so it suits the data path. Nothing is checked: the caller must
// not push to a full ring or pop from an empty ring.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <vector>

namespace mrc {

template <typename T>
class Ring {
 public:
  explicit Ring(size_t capacity = 0) { reserve(capacity); }

  // Grows the ring to at least `capacity`, rounded up to a power of two, and keeps the elements.
  void reserve(size_t capacity) {
    if (capacity <= slots_.size()) return;
    std::vector<T> larger(std::bit_ceil(capacity));
    for (size_t i = 0; i < size_; ++i) larger[i] = (*this)[i];
    slots_.swap(larger);
    mask_ = slots_.size() - 1;
    head_ = 0;
  }

  size_t capacity() const { return slots_.size(); }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool full() const { return size_ == slots_.size(); }

  // Index 0 is the oldest element.
  T& operator[](size_t index) { return slots_[(head_ + index) & mask_]; }
  const T& operator[](size_t index) const { return slots_[(head_ + index) & mask_]; }
  const T& front() const { return slots_[head_]; }
  void push(const T& value) { (*this)[size_++] = value; }
  T pop() {
    --size_;
    const size_t oldest = head_;
    head_ = (head_ + 1) & mask_;
    return slots_[oldest];
  }
  void clear() { size_ = 0; }

  template <typename Predicate>
  void erase_if(Predicate should_erase) {
    size_t kept = 0;
    for (size_t i = 0; i < size_; ++i) {
      if (!should_erase((*this)[i])) (*this)[kept++] = (*this)[i];
    }
    size_ = kept;
  }

 private:
  std::vector<T> slots_;
  size_t mask_ = 0;
  size_t head_ = 0;
  size_t size_ = 0;
};

}  // namespace mrc
