// The replacements of the global operator new and operator delete.
#include "support/allocations.hpp"

#include <cstdlib>
#include <new>

uint64_t*& mrc::test::CountAllocations::current() {
  thread_local uint64_t* count = nullptr;
  return count;
}

mrc::test::AllocationJudge& mrc::test::allocation_judge() {
  thread_local AllocationJudge judge = nullptr;
  return judge;
}

namespace {

bool may_allocate() {
  if (const auto fails = mrc::test::allocation_judge(); fails != nullptr && fails()) return false;
  if (uint64_t* count = mrc::test::CountAllocations::current()) ++*count;
  return true;
}

}  // namespace

[[gnu::noinline]] void* operator new(size_t size, std::align_val_t alignment) {
  void* memory = nullptr;
  if (!may_allocate() || posix_memalign(&memory, static_cast<size_t>(alignment), size) != 0)
    throw std::bad_alloc();
  return memory;
}

[[gnu::noinline]] void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  if (!may_allocate()) return nullptr;
  return std::malloc(size + (size == 0 ? 1 : 0));
}

[[gnu::noinline]] void* operator new(size_t size) {
  void* memory = operator new(size, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

[[gnu::noinline]] void* operator new[](size_t size) { return operator new(size); }

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete[](void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete[](void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/,
                                       std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}
