// The libibverbs calls about protection domains and memory regions.
#include "api/boundary.hpp"
#include "api/memory.hpp"
#include "verbs/real_library.hpp"

using namespace mrc::api;

namespace {

bool is_ours(const ibv_pd* pd) { return pd == nullptr || Context::behind(pd->context) != nullptr; }

ibv_mr* register_memory(ibv_pd* pd, const Mr::Range& range, unsigned access) {
  return or_null("ibv_reg_mr", [&] { return Mr::create(Pd::from(pd), range, access); });
}

}  // namespace

MRC_EXPORT ibv_pd* ibv_alloc_pd(ibv_context* context) {
  Context* ours = Context::behind(context);
  if (ours == nullptr) return MRC_REAL(ibv_alloc_pd)(context);
  return or_null(__func__, [&] { return Pd::create(*ours); });
}

MRC_EXPORT int ibv_dealloc_pd(ibv_pd* pd) {
  if (!is_ours(pd)) return MRC_REAL(ibv_dealloc_pd)(pd);
  return or_errno(__func__, [&] { Pd::destroy(Pd::from(pd)); });
}

MRC_EXPORT ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, size_t length, int access) {
  if (!is_ours(pd)) return MRC_REAL(ibv_reg_mr)(pd, addr, length, access);
  return register_memory(pd, {addr, length, reinterpret_cast<uintptr_t>(addr)},
                         static_cast<unsigned>(access));
}

MRC_EXPORT ibv_mr* ibv_reg_mr_iova(ibv_pd* pd, void* addr, size_t length, uint64_t iova,
                                   int access) {
  if (!is_ours(pd)) return MRC_REAL(ibv_reg_mr_iova)(pd, addr, length, iova, access);
  return register_memory(pd, {addr, length, iova}, static_cast<unsigned>(access));
}

MRC_EXPORT ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, size_t length, uint64_t iova,
                                    unsigned access) {
  if (!is_ours(pd)) return MRC_REAL(ibv_reg_mr_iova2)(pd, addr, length, iova, access);
  return register_memory(pd, {addr, length, iova}, access);
}

MRC_EXPORT int ibv_dereg_mr(ibv_mr* mr) {
  if (mr != nullptr && Context::behind(mr->context) == nullptr) return MRC_REAL(ibv_dereg_mr)(mr);
  return or_errno(__func__, [&] { Mr::destroy(static_cast<Mr&>(required(mr, "mr"))); });
}
