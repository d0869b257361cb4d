/* Passes on to libmrc each verb that libmrc has a form of. libmrc.map gives them their versions. */
#include <errno.h>
#include <infiniband/verbs.h>
#include <string.h>

#include "preload.h"

/* verbs.h wraps these functions in macros of the same names. */
#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

/* This function is private to rdma-core, but ibv_devinfo and pyverbs call it. */
int ibv_query_gid_type(struct ibv_context* context, uint8_t port, unsigned index, int* type);

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */
#define FORWARD(type, failure, name, parameters, arguments) \
  EXPORT type name parameters {                             \
    static _Atomic(void*) found;                            \
    if (found == NULL) found = library_symbol(#name);       \
    if (found == NULL) return failure;                      \
    return ((__typeof__(&name))(void*)found)arguments;      \
  }
/* These forms are named after what a verb returns if it fails. */
#define OR_NULL(type, ...) FORWARD(struct type*, NULL, __VA_ARGS__)
#define OR_ERRNO(...) FORWARD(int, ELIBACC, __VA_ARGS__)
#define OR_MINUS_ONE(...) FORWARD(int, -1, __VA_ARGS__)

/* clang-format off */
FORWARD(struct ibv_device**, NULL, ibv_get_device_list, (int* count), (count))
FORWARD(void, , ibv_free_device_list, (struct ibv_device** list), (list))
FORWARD(__be64, 0, ibv_get_device_guid, (struct ibv_device* device), (device))
OR_MINUS_ONE(ibv_get_device_index, (struct ibv_device* device), (device))
OR_NULL(ibv_context, ibv_open_device, (struct ibv_device* device), (device))
OR_MINUS_ONE(ibv_close_device, (struct ibv_context* context), (context))
OR_MINUS_ONE(ibv_get_async_event, (struct ibv_context* context, struct ibv_async_event* event),
             (context, event))

OR_ERRNO(ibv_query_device, (struct ibv_context* context, struct ibv_device_attr* attr),
         (context, attr))
OR_ERRNO(ibv_query_port,
         (struct ibv_context* context, uint8_t port, struct _compat_ibv_port_attr* attr),
         (context, port, attr))
OR_MINUS_ONE(ibv_query_gid,
             (struct ibv_context* context, uint8_t port, int index, union ibv_gid* gid),
             (context, port, index, gid))
OR_ERRNO(_ibv_query_gid_ex,
         (struct ibv_context* context, uint32_t port, uint32_t index, struct ibv_gid_entry* entry,
          uint32_t flags, size_t size),
         (context, port, index, entry, flags, size))
FORWARD(ssize_t, -ELIBACC, _ibv_query_gid_table,
        (struct ibv_context* context, struct ibv_gid_entry* entries, size_t most, uint32_t flags,
         size_t size),
        (context, entries, most, flags, size))
OR_MINUS_ONE(ibv_query_gid_type,
             (struct ibv_context* context, uint8_t port, unsigned index, int* type),
             (context, port, index, type))
OR_MINUS_ONE(ibv_query_pkey, (struct ibv_context* context, uint8_t port, int index, __be16* pkey),
             (context, port, index, pkey))
OR_MINUS_ONE(ibv_get_pkey_index, (struct ibv_context* context, uint8_t port, __be16 pkey),
             (context, port, pkey))

OR_NULL(ibv_pd, ibv_alloc_pd, (struct ibv_context* context), (context))
OR_ERRNO(ibv_dealloc_pd, (struct ibv_pd* pd), (pd))
OR_NULL(ibv_mr, ibv_reg_mr, (struct ibv_pd* pd, void* start, size_t length, int access),
        (pd, start, length, access))
OR_NULL(ibv_mr, ibv_reg_mr_iova,
        (struct ibv_pd* pd, void* start, size_t length, uint64_t iova, int access),
        (pd, start, length, iova, access))
OR_NULL(ibv_mr, ibv_reg_mr_iova2,
        (struct ibv_pd* pd, void* start, size_t length, uint64_t iova, unsigned access),
        (pd, start, length, iova, access))
OR_MINUS_ONE(ibv_rereg_mr,
             (struct ibv_mr* mr, int flags, struct ibv_pd* pd, void* start, size_t length,
              int access),
             (mr, flags, pd, start, length, access))
OR_ERRNO(ibv_dereg_mr, (struct ibv_mr* mr), (mr))

OR_NULL(ibv_comp_channel, ibv_create_comp_channel, (struct ibv_context* context), (context))
OR_ERRNO(ibv_destroy_comp_channel, (struct ibv_comp_channel* channel), (channel))
OR_MINUS_ONE(ibv_get_cq_event, (struct ibv_comp_channel* channel, struct ibv_cq** cq, void** user),
             (channel, cq, user))
OR_NULL(ibv_cq, ibv_create_cq,
        (struct ibv_context* context, int size, void* user, struct ibv_comp_channel* channel,
         int vector),
        (context, size, user, channel, vector))
OR_ERRNO(ibv_resize_cq, (struct ibv_cq* cq, int size), (cq, size))
OR_ERRNO(ibv_destroy_cq, (struct ibv_cq* cq), (cq))

OR_NULL(ibv_qp, ibv_create_qp, (struct ibv_pd* pd, struct ibv_qp_init_attr* init), (pd, init))
OR_ERRNO(ibv_modify_qp, (struct ibv_qp* qp, struct ibv_qp_attr* attr, int mask), (qp, attr, mask))
OR_ERRNO(ibv_query_qp,
         (struct ibv_qp* qp, struct ibv_qp_attr* attr, int mask, struct ibv_qp_init_attr* init),
         (qp, attr, mask, init))
OR_NULL(ibv_qp_ex, ibv_qp_to_qp_ex, (struct ibv_qp* qp), (qp))
FORWARD(int, 0, ibv_query_qp_data_in_order,
        (struct ibv_qp* qp, enum ibv_wr_opcode opcode, uint32_t flags), (qp, opcode, flags))
OR_ERRNO(ibv_destroy_qp, (struct ibv_qp* qp), (qp))

OR_NULL(ibv_srq, ibv_create_srq, (struct ibv_pd* pd, struct ibv_srq_init_attr* init), (pd, init))
OR_ERRNO(ibv_modify_srq, (struct ibv_srq* srq, struct ibv_srq_attr* attr, int mask),
         (srq, attr, mask))
OR_ERRNO(ibv_query_srq, (struct ibv_srq* srq, struct ibv_srq_attr* attr), (srq, attr))
OR_ERRNO(ibv_destroy_srq, (struct ibv_srq* srq), (srq))

OR_NULL(ibv_ah, ibv_create_ah, (struct ibv_pd* pd, struct ibv_ah_attr* attr), (pd, attr))
OR_MINUS_ONE(ibv_init_ah_from_wc,
             (struct ibv_context* context, uint8_t port, struct ibv_wc* wc, struct ibv_grh* grh,
              struct ibv_ah_attr* attr),
             (context, port, wc, grh, attr))
OR_NULL(ibv_ah, ibv_create_ah_from_wc,
        (struct ibv_pd* pd, struct ibv_wc* wc, struct ibv_grh* grh, uint8_t port),
        (pd, wc, grh, port))
OR_ERRNO(ibv_destroy_ah, (struct ibv_ah* ah), (ah))
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */

DEFINE_NEXT(dlvsym)

/* Returns the preload's form of a verb that the library `handle` has, or else that library's. */
__attribute__((noinline)) static void* own_verb(void* handle, const char* name,
                                                const char* version) {
  Dl_info self;
  void* const own =
      dladdr((void*)own_verb, &self) != 0
          ? next_dlvsym()(dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD), name, version)
          : NULL;
  void* const theirs = next_dlvsym()(handle, name, version);
  return own != NULL && theirs != NULL ? own : theirs;
}

/*
 * NCCL and its like open libibverbs themselves, and with an RPATH they pass the stand-in by. The
 * last call must stay a jump, because the C library looks at who its caller is.
 */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
EXPORT void* dlvsym(void* handle, const char* name, const char* version) {
  if (handle != RTLD_DEFAULT && handle != RTLD_NEXT && strstr(name, "ibv_") != NULL)
    return own_verb(handle, name, version);
  return next_dlvsym()(handle, name, version);
}
