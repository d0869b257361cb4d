#include "verbs/real_library.hpp"

#include <dlfcn.h>

#include <cstdlib>

namespace mrc::verbs {
namespace {

// Asks the library for a context as a provider would, with no kernel device behind it.
verbs_ex_private* find_refusals(ibv_device* device) {
  using Allocate =
      void* (*)(ibv_device*, int fd, size_t size, verbs_context* offset, uint32_t driver);
  const auto allocate = reinterpret_cast<Allocate>(real_symbol("_verbs_init_and_alloc_context"));
  constexpr size_t kGenerousSize = 4096;
  // Never freed: the table must last, and the library's way to free it would close descriptors.
  static void* const block =
      allocate != nullptr ? allocate(device, -1, kGenerousSize, nullptr, 0) : nullptr;
  if (block == nullptr) return nullptr;
  // The structure grows at its front from release to release, so it is found by its end.
  auto* const words = static_cast<void**>(block);
  for (size_t i = 0; i < kGenerousSize / sizeof(void*); ++i) {
    if (words[i] == device) return verbs_get_ctx(reinterpret_cast<ibv_context*>(&words[i]))->priv;
  }
  return nullptr;
}

}  // namespace

void* real_symbol(const char* name) noexcept {
  static void* const library = dlopen("libibverbs.so.1", RTLD_NOW);
  return library != nullptr ? dlsym(library, name) : nullptr;
}

void borrow_refusals(verbs_context& context) noexcept {
  static verbs_ex_private* const refusals = find_refusals(context.context.device);
  context.priv = refusals;
}

}  // namespace mrc::verbs
