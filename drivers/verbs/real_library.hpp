// The system's libibverbs, which serves every device but ours.
#pragma once

#include <infiniband/verbs.h>

// verbs.h wraps these functions in macros of the same names.
#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

namespace mrc::verbs {

// Null if that library has no such symbol.
void* real_symbol(const char* name) noexcept;

// Gives a context the library's private table of refusals, so that a verb that we do not wrap fails
// as unsupported and does not follow a null pointer.
void borrow_refusals(verbs_context& context) noexcept;

}  // namespace mrc::verbs

// The real library's own function, looked up once.
#define MRC_REAL(function)                                                                      \
  ([] {                                                                                         \
    static const auto found =                                                                   \
        reinterpret_cast<decltype(&function)>(mrc::verbs::real_symbol(#function)); /* NOLINT */ \
    return found;                                                                               \
  }())
