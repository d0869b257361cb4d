// The functions of mrc.h for versions, devices, contexts and asynchronous events.
#include "api/mrc/handles.hpp"
#include "objects/limits.hpp"

using namespace mrc::api;

namespace {

void check_version(const char* name, uint32_t used, uint32_t current) {
  if (used > current && used != MRC_API_VER_LATEST) {
    throw mrc::Error(EINVAL, "{} is {:#x}, but this library knows up to {:#x}; upgrade it", name,
                     used, current);
  }
}

}  // namespace

MRC_EXPORT void mrc_query_version(uint32_t* current, uint32_t* oldest, uint32_t* vendor_current,
                                  uint32_t* vendor_oldest) {
  if (current != nullptr) *current = MRC_API_CURRENT_VERSION;
  if (oldest != nullptr) *oldest = MRC_API_LAST_SUPPORTED_VERSION;
  if (vendor_current != nullptr) *vendor_current = MRC_VENDOR_API_CURRENT_VERSION;
  if (vendor_oldest != nullptr) *vendor_oldest = MRC_VENDOR_API_LAST_SUPPORTED_VERSION;
}

MRC_EXPORT int mrc_query_device(ibv_context* context, mrc_device_attr* attr, int* supported) {
  return or_errno(__func__, [&] {
    required(attr, "attr") = {};
    const bool ours = Context::owner_of(&required(context, "context")) != nullptr;
    if (supported != nullptr) *supported = ours ? 1 : 0;
    if (!ours) return;
    attr->mrc_protocol_version = MRC_PROTOCOL_VERSION_1;
    attr->wimm_attr = {mrc::transport::kMaxImmediates, mrc::transport::kMaxImmediates};
    attr->mpr_attr = {mrc::transport::kMaxMpr, 1};
    attr->qp_attr.max_qp_hint = kMaxQps;
    attr->cap = MRC_DEVICE_CAP_TRIM_NACK | MRC_DEVICE_CAP_DYNAMIC_MPR | MRC_DEVICE_CAP_SVC_TIME;
  });
}

MRC_EXPORT int mrc_query_device_ex(ibv_context* context, mrc_context* /*mrc_context*/,
                                   mrc_device_attr* attr, int* supported) {
  return mrc_query_device(context, attr, supported);
}

MRC_EXPORT mrc_context* mrc_create_context(ibv_context* context, mrc_context_attr* attr) {
  return or_null(__func__, [&] {
    if (attr != nullptr) {
      check_version("mrc_api_version_used", attr->mrc_api_version_used, MRC_API_CURRENT_VERSION);
      check_version("mrc_vendor_api_version_used", attr->mrc_vendor_api_version_used,
                    MRC_VENDOR_API_CURRENT_VERSION);
    }
    auto* made = new mrc_context(our_context(context));
    if (attr != nullptr) made->version = attr->mrc_api_version_used;
    return made;
  });
}

MRC_EXPORT int mrc_destroy_context(mrc_context* context) {
  return or_minus_one(__func__, [&] {
    required(context, "context").dependents().require_none("the context");
    delete context;
  });
}

MRC_EXPORT int mrc_get_async_event(mrc_context* context, mrc_async_event* event) {
  if (context == nullptr || event == nullptr) {
    errno = EINVAL;
    return -1;
  }
  pthread_testcancel();
  ibv_async_event verbs{};
  if (context->next_event(verbs) != 0) return -1;
  event->event_type = verbs.event_type;
  if (verbs.event_type == IBV_EVENT_CQ_ERR) {
    event->element.cq = handle(&Cq::from(verbs.element.cq));
  } else {
    event->element.qp = handle(&Qp::from(verbs.element.qp));
  }
  return 0;
}

MRC_EXPORT void mrc_ack_async_event(mrc_async_event* event) {
  or_errno(__func__, [&] {
    const bool of_cq = required(event, "event").event_type == IBV_EVENT_CQ_ERR;
    (of_cq ? object(event->element.cq).async_events() : object(event->element.qp).async_events())
        .acknowledge(1);
  });
}
