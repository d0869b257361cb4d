// Wrappers of the libibverbs calls for protection domains and memory regions. Calls for a device
// other than mrc0 are passed on to the system's libibverbs.
#include "api/verbs/real_library.hpp"
#include "objects/boundary.hpp"
#include "objects/memory.hpp"

using namespace mrc::api;

namespace {

bool is_ours(const ibv_pd* pd) {
  return pd == nullptr || Context::owner_of(pd->context) != nullptr;
}

ibv_mr* register_memory(ibv_pd* pd, const Mr::Range& range, unsigned access) {
  return or_null("ibv_reg_mr", [&] { return Mr::create(Pd::from(pd), range, access); });
}

}  // namespace

MRC_EXPORT ibv_pd* ibv_alloc_pd(ibv_context* context) {
  Context* ours = Context::owner_of(context);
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

MRC_EXPORT int ibv_rereg_mr(ibv_mr* mr, int flags, ibv_pd* pd, void* addr, size_t length,
                            int access) {
  if (mr != nullptr && Context::owner_of(mr->context) == nullptr) {
    return MRC_REAL(ibv_rereg_mr)(mr, flags, pd, addr, length, access);
  }
  const int error = or_errno(__func__, [&] {
    mrc::check_limit("flags", flags, 1, IBV_REREG_MR_FLAGS_SUPPORTED);
    Mr::Change change;
    if ((flags & IBV_REREG_MR_CHANGE_PD) != 0) change.domain = &Pd::from(pd);
    if ((flags & IBV_REREG_MR_CHANGE_ACCESS) != 0) change.access = static_cast<unsigned>(access);
    if ((flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0) {
      change.range = {addr, length, reinterpret_cast<uintptr_t>(addr)};
    }
    static_cast<Mr&>(required(mr, "mr")).change(change);
  });
  // This code says that the region is unchanged.
  return error == 0 ? 0 : IBV_REREG_MR_ERR_INPUT;
}

MRC_EXPORT int ibv_dereg_mr(ibv_mr* mr) {
  if (mr != nullptr && Context::owner_of(mr->context) == nullptr) return MRC_REAL(ibv_dereg_mr)(mr);
  return or_errno(__func__, [&] { Mr::destroy(static_cast<Mr&>(required(mr, "mr"))); });
}
