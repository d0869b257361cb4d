/*
 * What this library offers beyond the OCP API. Calls return 0, or -1 and errno.
 * Strings stay valid for the life of the process unless said otherwise.
 */
#ifndef MRC_EXT_H
#define MRC_EXT_H

#include <stddef.h>

#include "mrc.h"

#ifdef __cplusplus
extern "C" {
#endif

/* For mrc_qp_attr.cap: this QP's SACKs never carry a window penalty. */
enum { MRC_EXT_QP_CAP_NO_FLOW_CONTROL = 1 << 30 };

/* Structures only grow at the end. Pass sizeof, and no more than that is written. */

struct mrc_ext_device_info {
  const char* routing; /* "ecmp", "structured" or "srv6" */
  const char* link;    /* equal at both ends of one default link; "" for a configured device */
  uint32_t planes;
  uint32_t evs;          /* the size of the EV set */
  uint32_t header_bytes; /* a port's MTU must exceed the path MTU by this much */
  uint32_t engines;
};

struct mrc_ext_plane_info {
  const char* device;
  const char* driver;
  uint32_t mtu;
  uint32_t speed_mbps; /* 0 where there is no wire, as with shared memory */
  uint32_t link_up;
};

struct mrc_ext_counter {
  char name[56]; /* such as "packets_resent", "plane2.packets_sent" or "drop.bad_icrc" */
  uint64_t value;
};

/* These start the device's ports, if no QP has yet. */
int mrc_ext_query_device(struct ibv_context* context, struct mrc_ext_device_info* info,
                         size_t size);
int mrc_ext_query_plane(struct ibv_context* context, uint32_t plane,
                        struct mrc_ext_plane_info* info, size_t size);

/* *count is the room in `counters` and becomes the number there are; E2BIG if that is more. */
int mrc_ext_query_counters(struct ibv_context* context, struct mrc_ext_counter* counters,
                           int* count);

struct mrc_ext_probe_result {
  uint64_t round_trip_ns; /* 0 if the peer did not answer */
  uint8_t has_next_hop;
  uint8_t next_hop[6];
};

/* Finds a plane's next hop and sends the peer an EV probe as long as a write of `payload` bytes,
   until it answers or the time is up. With no peer, it only finds the plane's gateway. */
int mrc_ext_probe_plane(struct ibv_context* context, const union ibv_gid* peer, uint32_t plane,
                        uint32_t payload, uint32_t timeout_ms, struct mrc_ext_probe_result* result);

/* For that long, sends to a connected QP's peer or receives from it with no protocol: frames of
   `payload` bytes, from or into `buffer`. It holds up the device's QPs. *bytes is what moved. */
int mrc_ext_run_bare_link(struct mrc_qp* qp, int send, void* buffer, size_t length,
                          uint32_t payload, uint32_t microseconds, uint64_t* bytes);
/* The same, one frame at a time. One end sends, and times the answers: *count is the room in
   `round_trips_ns`, and becomes the number taken. The other passes NULL for both, and answers. */
int mrc_ext_bounce_bare_link(struct mrc_qp* qp, void* buffer, uint32_t payload,
                             uint32_t microseconds, uint32_t* round_trips_ns, size_t* count);

/* Denies, or allows again, what `mrc ctl deny` takes: a plane, a switch or a link by its name in
   the plan, as in "p0.t1.3", or an EV. It needs the rights of a controller. */
int mrc_ext_deny(struct mrc_context* context, const char* name, int deny);

/* Readable while mrc_get_async_event has an event; may be made non-blocking. */
int mrc_ext_get_async_fd(struct mrc_context* context, int* fd);

/* Why this thread's latest failed call failed. Valid until its next call. */
const char* mrc_ext_last_error(void);
/* The library also logs that to stderr, unless the program would rather report it itself. */
void mrc_ext_log_failed_calls(int enable);

#ifdef __cplusplus
}
#endif

#endif
