/* A controller in C, on the default link.
 *   controller events   sets profile 0, and prints its EV events from a CQ of one entry
 *   controller probe    probes the second node from the first, on each plane */
#include <mrc_ctl.h>
#include <mrc_ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kPlanes = 4 };

static void need(int holds) {
  if (holds) return;
  printf("failed: %s\n", mrc_ext_last_error());
  exit(1);
}

static void follow_events(struct mrc_context* context) {
  struct mrc_ctl_ev_profile_attr attr = {.profile_state = MRC_CTL_PROFILE_OFFLINE,
                                         .ev_mode = MRC_CTL_EV_MODE_AUTO,
                                         .ev_event_mask = MRC_CTL_EV_GOOD | MRC_CTL_EV_ASSUMED_BAD};
  need(mrc_ctl_modify_ev_profile(context, 0, &attr,
                                 MRC_CTL_EV_PROFILE_STATE | MRC_CTL_EV_PROFILE_MODE |
                                     MRC_CTL_EV_PROFILE_EVENT_MASK) == 0);
  attr.profile_state = MRC_CTL_PROFILE_ONLINE;
  need(mrc_ctl_modify_ev_profile(context, 0, &attr, MRC_CTL_EV_PROFILE_STATE) == 0);
  struct mrc_cq* cq = mrc_ctl_create_ev_event_cq(context, 1, NULL, NULL, 0);
  need(cq != NULL);
  puts("ready");
  /* It polls only when it is told to, so that the CQ overflows. */
  while (getchar() != EOF) {
    struct mrc_ctl_ev_event event;
    while (mrc_ctl_poll_ev_event(cq, 1, &event) == 0) usleep(1000);
    printf("port %d %s after %u dropped\n", event.ev.port,
           event.state == MRC_CTL_EV_GOOD ? "good" : "bad", event.drop_count);
  }
}

static void probe(struct mrc_context* context) {
  struct mrc_ctl_ep_req requests[kPlanes];
  for (int plane = 0; plane < kPlanes; ++plane) {
    requests[plane] = (struct mrc_ctl_ep_req){.req_id = plane,
                                              .sgid = {{0xFD, 0, 0, 'm', 'r', 'c', [15] = 1}},
                                              .dgid = {{0xFD, 0, 0, 'm', 'r', 'c', [15] = 2}},
                                              .ev_fmt_mode = MRC_CTL_EV_FMT_MODE_UDP,
                                              .req_ev = {{1, 0xC0}, plane + 1},
                                              .op.port_status_update.port_status = 0x1E};
  }
  for (int op = MRC_CTL_EP_OP_EV_PROBE; op <= MRC_CTL_EP_OP_PORT_STATUS_UPDATE; ++op) {
    struct mrc_ctl_ep_rsp responses[kPlanes];
    int count = 0;
    need(mrc_ctl_ep_batch_send_wait(context, 0, op, requests, kPlanes, 4000000000, responses,
                                    &count) == 0);
    for (int i = 0; i < count; ++i)
      printf("op %d request %d port %d\n", op, responses[i].req_id, responses[i].port);
  }
}

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  int count = 0;
  struct ibv_device** list = ibv_get_device_list(&count);
  struct mrc_context* context = mrc_create_context(ibv_open_device(list[count - 1]), NULL);
  need(argc == 2 && context != NULL);
  (strcmp(argv[1], "events") == 0 ? follow_events : probe)(context);
  return 0;
}
