// Wrappers of the libibverbs calls for address handles. Calls for a device other than mrc0 are
// passed on to the system's libibverbs.
#include "api/verbs/real_library.hpp"
#include "objects/ah.hpp"
#include "objects/boundary.hpp"

using namespace mrc::api;

MRC_EXPORT ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  if (Context::owner_of(pd->context) == nullptr) return MRC_REAL(ibv_create_ah)(pd, attr);
  return or_null(__func__,
                 [&]() -> ibv_ah* { return Ah::create(Pd::from(pd), required(attr, "attr")); });
}

MRC_EXPORT int ibv_destroy_ah(ibv_ah* ah) {
  if (Context::owner_of(ah->context) == nullptr) return MRC_REAL(ibv_destroy_ah)(ah);
  return or_errno(__func__, [&] { Ah::destroy(static_cast<Ah&>(*ah)); });
}

// The real library's forms of the next two calls would look for the device's GIDs in sysfs.
MRC_EXPORT int ibv_init_ah_from_wc(ibv_context* context, uint8_t port_num, ibv_wc* wc, ibv_grh* grh,
                                   ibv_ah_attr* ah_attr) {
  if (Context::owner_of(context) == nullptr)
    return MRC_REAL(ibv_init_ah_from_wc)(context, port_num, wc, grh, ah_attr);
  return or_minus_one(__func__, [&] {
    required(ah_attr, "ah_attr") = Ah::address_of_sender(port_num, required(wc, "wc"), grh);
  });
}

MRC_EXPORT ibv_ah* ibv_create_ah_from_wc(ibv_pd* pd, ibv_wc* wc, ibv_grh* grh, uint8_t port_num) {
  if (Context::owner_of(pd->context) == nullptr)
    return MRC_REAL(ibv_create_ah_from_wc)(pd, wc, grh, port_num);
  return or_null(__func__, [&]() -> ibv_ah* {
    return Ah::create(Pd::from(pd), Ah::address_of_sender(port_num, required(wc, "wc"), grh));
  });
}
