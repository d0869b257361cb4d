// The functions of mrc.h for completion queues and completion channels.
#include "api/mrc/handles.hpp"

using namespace mrc::api;

MRC_EXPORT int mrc_create_comp_channel(mrc_context* context, mrc_comp_channel** channel) {
  return or_minus_one(__func__, [&] {
    mrc_comp_channel*& result = required(channel, "channel");
    result = handle(new CompletionChannel(required(context, "context")));
  });
}

MRC_EXPORT int mrc_get_comp_channel_fd(mrc_comp_channel* channel, int* fd) {
  return or_minus_one(__func__, [&] { required(fd, "fd") = object(channel).fd; });
}

MRC_EXPORT int mrc_destroy_comp_channel(mrc_comp_channel* channel) {
  return or_errno(__func__, [&] { CompletionChannel::destroy(object(channel)); });
}

MRC_EXPORT mrc_cq* mrc_create_cq(mrc_context* context, int cqe, void* cq_context,
                                 mrc_comp_channel* channel, int comp_vector) {
  return or_null(__func__, [&] {
    return handle(Cq::create(
        required(context, "context"),
        {cqe, cq_context, channel != nullptr ? &object(channel) : nullptr, comp_vector}));
  });
}

MRC_EXPORT int mrc_destroy_cq(mrc_cq* cq) {
  return or_errno(__func__, [&] { Cq::destroy(object(cq)); });
}

MRC_EXPORT int mrc_poll_cq(mrc_cq* cq, int num_entries, ibv_wc* wc) {
  return Cq::poll(cq != nullptr ? object(cq).plain() : nullptr, num_entries, wc);
}

MRC_EXPORT int mrc_req_notify_cq(mrc_cq* cq, int solicited_only) {
  return Cq::request_notification(cq != nullptr ? object(cq).plain() : nullptr, solicited_only);
}

MRC_EXPORT int mrc_get_cq_event(mrc_comp_channel* channel, mrc_cq** cq, void** cq_context) {
  if (channel == nullptr || cq == nullptr) {
    errno = EINVAL;
    return -1;
  }
  Cq* notified = nullptr;
  if (object(channel).next_event(notified) != 0) return -1;
  *cq = handle(notified);
  if (cq_context != nullptr) *cq_context = notified->cq_context;
  return 0;
}

MRC_EXPORT void mrc_ack_cq_events(mrc_cq* cq, unsigned int nevents) {
  or_errno(__func__, [&] { object(cq).notifications().acknowledge(nevents); });
}
