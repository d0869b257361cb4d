// Access to the system's libibverbs, the "real" library. libmrc exports its own ibv_* functions
// under the same names, and passes every call for a device other than mrc0 on to the real library.
#pragma once

#include <array>
#include <memory>

#include "api/verbs/private_abi.h"

// verbs.h wraps these functions in macros of the same names, which would garble libmrc's
// definitions.
#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

namespace mrc::verbs {

// Returns null if the real library has no such symbol.
void* real_symbol(const char* name) noexcept;
// Throws unless the real library can be loaded. MRC_REAL needs that library.
void require_real_library();

// The memory behind mrc0's ibv_device, which is the start of `head`. libibverbs and its providers
// assume that more private fields follow, and read them, so the padding makes those fields read as
// zero.
struct PaddedDevice {
  verbs_driver_device head;
  std::array<uint8_t, 256> zeros;
};

struct FreeLibraryContext {
  void operator()(verbs_context* context) const noexcept;
};
// Owns a verbs context that the real library has allocated. The deleter calls the real library's
// clean-up function before it frees the memory.
using LibraryContext = std::unique_ptr<verbs_context, FreeLibraryContext>;

// Has the real library allocate a context as it does for a provider. Every verb fails on the
// context until set_operations() is called. Zeroed memory follows the context, which leaves room
// for the pointer that api::Context::adopt() stores. The context takes ownership of `command_fd`,
// the descriptor for commands to the kernel, which may be -1. Returns null on failure.
LibraryContext library_context(ibv_device* device, int command_fd) noexcept;
// Installs a provider's operations in a context from library_context(). `table` is an
// OperationTable (see provider_layout.hpp).
void set_operations(verbs_context& context, void* const* table) noexcept;

}  // namespace mrc::verbs

// Evaluates to the real library's function of this name, as in MRC_REAL(ibv_alloc_pd)(context). The
// function is looked up only once.
#define MRC_REAL(function)                                                                      \
  ([] {                                                                                         \
    static const auto found =                                                                   \
        reinterpret_cast<decltype(&function)>(mrc::verbs::real_symbol(#function)); /* NOLINT */ \
    return found;                                                                               \
  }())
