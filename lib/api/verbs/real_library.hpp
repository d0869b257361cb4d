// The system's libibverbs, which serves every device but ours.
#pragma once

#include <array>
#include <memory>

#include "api/verbs/private_abi.h"

// verbs.h wraps these functions in macros of the same names.
#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

namespace mrc::verbs {

// Null if that library has no such symbol.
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

// A context as the library makes one for a provider, which refuses every verb. Zeroed room follows
// it. It takes over the descriptor. Null if the library will not.
LibraryContext library_context(ibv_device* device, int command_fd) noexcept;
void set_operations(verbs_context& context, void* const* table) noexcept;

}  // namespace mrc::verbs

// The real library's own function, looked up once.
#define MRC_REAL(function)                                                                      \
  ([] {                                                                                         \
    static const auto found =                                                                   \
        reinterpret_cast<decltype(&function)>(mrc::verbs::real_symbol(#function)); /* NOLINT */ \
    return found;                                                                               \
  }())
