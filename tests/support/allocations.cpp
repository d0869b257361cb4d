#include "support/allocations.hpp"

#include <cstdlib>
#include <new>

uint64_t*& mrc::test::CountAllocations::current() {
  thread_local uint64_t* count = nullptr;
  return count;
}

int64_t& mrc::test::allocations_until_failure() {
  thread_local int64_t left = -1;
  return left;
}

[[gnu::noinline]] void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  if (int64_t& left = mrc::test::allocations_until_failure(); left >= 0 && left-- == 0)
    return nullptr;
  if (uint64_t* count = mrc::test::CountAllocations::current()) ++*count;
  return std::malloc(size + (size == 0 ? 1 : 0));
}

[[gnu::noinline]] void* operator new(size_t size) {
  void* memory = operator new(size, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}
