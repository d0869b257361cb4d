// Access to the system's libibverbs, the "real" library. libmrc exports functions of the same
// names, and passes every call for a device other than mrc0 on to the real library.
#pragma once

#include <array>
#include <memory>

#include "api/verbs/private_abi.h"

// verbs.h wraps these functions in macros of the same names.
#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

namespace mrc::verbs {

// Returns null if the real library has no such symbol.
void* real_symbol(const char* name) noexcept;

// libibverbs and its providers read their own fields past the public structure.
struct PaddedDevice {
  verbs_driver_device head;
  std::array<uint8_t, 256> zeros;
};

struct FreeLibraryContext {
  void operator()(verbs_context* context) const noexcept;
};
using LibraryContext = std::unique_ptr<verbs_context, FreeLibraryContext>;

// Has the real library allocate a context as it does for a provider. The context refuses every
// verb, is followed by zeroed memory, and takes ownership of `command_fd`. Returns null on failure.
LibraryContext library_context(ibv_device* device, int command_fd) noexcept;
void set_operations(verbs_context& context, void* const* table) noexcept;

}  // namespace mrc::verbs

// Evaluates to the real library's function of this name, which is looked up only once.
#define MRC_REAL(function)                                                                      \
  ([] {                                                                                         \
    static const auto found =                                                                   \
        reinterpret_cast<decltype(&function)>(mrc::verbs::real_symbol(#function)); /* NOLINT */ \
    return found;                                                                               \
  }())
