#include "api/verbs/real_library.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "base/error.hpp"

namespace mrc::verbs {
namespace {

constexpr size_t kGenerousContextSize = 4096;

// The name libibverbs.so.1 may lead to this project's stand-in, which loads libmrc. The real
// library is then opened by its full path.
void* open_real_library() {
  void* library = dlopen("libibverbs.so.1", RTLD_NOW);
  const bool is_standin = library != nullptr && dlsym(library, "mrc_is_preload") != nullptr;
  return is_standin ? dlopen(MRC_SYSTEM_LIBIBVERBS, RTLD_NOW) : library;
}

// Looks up a private function of libibverbs in the way that the dynamic linker would for a
// provider.
template <typename Function>
Function* private_function(const char* name) {
  void* found = dlsym(RTLD_DEFAULT, name);
  return reinterpret_cast<Function*>(found != nullptr ? found : real_symbol(name));
}

// A pointer to the context's allocation is stored after the context, in the word that follows the
// pointer to the api::Context.
void*& block_of(verbs_context* context) { return reinterpret_cast<void**>(context + 1)[1]; }

}  // namespace

// A failure is not remembered, because its cause may be a passing lack of descriptors.
void* real_symbol(const char* name) noexcept {
  static std::atomic<void*> library = nullptr;
  if (library == nullptr) library = open_real_library();
  return library != nullptr ? dlsym(library, name) : nullptr;
}

void require_real_library() {
  if (real_symbol("ibv_get_device_list") != nullptr) return;
  require_descriptors(1, "loading libibverbs");
  throw Error(ELIBACC, "cannot load {}; install libibverbs1", MRC_SYSTEM_LIBIBVERBS);
}

LibraryContext library_context(ibv_device* device, int command_fd) noexcept {
  using Allocate = void*(ibv_device*, int fd, size_t size, verbs_context* offset, uint32_t driver);
  auto* const allocate = private_function<Allocate>("_verbs_init_and_alloc_context");
  if (allocate == nullptr) return nullptr;
  auto* const words =
      static_cast<void**>(allocate(device, command_fd, kGenerousContextSize, nullptr, 0));

  // verbs_context grows at its front from release to release, so the loop searches for the
  // ibv_context at its end, whose first field is `device`.
  for (size_t i = 0; words != nullptr && i < kGenerousContextSize / 2 / sizeof(void*); ++i) {
    if (words[i] != device) continue;
    verbs_context* context = verbs_get_ctx(reinterpret_cast<ibv_context*>(&words[i]));
    if (context != nullptr) block_of(context) = words;
    return LibraryContext(context);
  }
  return nullptr;
}

void FreeLibraryContext::operator()(verbs_context* context) const noexcept {
  private_function<void(void*)>("verbs_uninit_context")(block_of(context));
  std::free(block_of(context));
}

void set_operations(verbs_context& context, void* const* table) noexcept {
  private_function<void(void*, void* const*)>("verbs_set_ops")(block_of(&context), table);
}

}  // namespace mrc::verbs
