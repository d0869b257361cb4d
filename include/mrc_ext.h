/*
 * This library's extensions to the OCP MRC API: device details, counters, path probes, a benchmark
 * of the bare link, and error text. Calls return 0, or -1 and errno. Strings stay valid for the
 * life of the process unless said otherwise.
 *
 * A plane is one independent network of the fabric, on which the device has one port. An EV
 * (entropy value) is the header bits that select a packet's path.
 */
#ifndef MRC_EXT_H
#define MRC_EXT_H

#include <stddef.h>

#include "mrc.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * With this flag in mrc_qp_attr.cap, the QP's selective acknowledgements (SACKs) never ask the
 * sender to shrink its window.
 */
enum { MRC_EXT_QP_CAP_NO_FLOW_CONTROL = 1 << 30 };

/* These structures grow only at the end. Pass sizeof as `size`; no more than that is written. */

struct mrc_ext_device_info {
  const char* routing; /* This is "ecmp", "structured" or "srv6". */
  /*
   * All ends of one default (shared-memory) link have the same string. It is "" for a device that
   * has a config file.
   */
  const char* link;
  uint32_t planes;
  uint32_t evs;          /* This is the size of the EV set. */
  uint32_t header_bytes; /* A port's MTU must exceed the path MTU by this much. */
  uint32_t engines;
  /*
   * The processes that share one host's ports and address have the same string. It is "" for a
   * process that has its ports to itself.
   */
  const char* shared_ports;
};

struct mrc_ext_plane_info {
  const char* device;
  const char* driver;
  uint32_t mtu;
  uint32_t speed_mbps; /* This is 0 where there is no wire, as with shared memory. */
  uint32_t link_up;
};

struct mrc_ext_counter {
  char name[56]; /* Examples are "packets_resent", "plane2.packets_sent" and "drop.bad_icrc". */
  uint64_t value;
};

/* These queries start the device's ports, if no QP has started them yet. */
int mrc_ext_query_device(struct ibv_context* context, struct mrc_ext_device_info* info,
                         size_t size);
int mrc_ext_query_plane(struct ibv_context* context, uint32_t plane,
                        struct mrc_ext_plane_info* info, size_t size);

/*
 * On entry *count is the capacity of `counters`, and on return it is the number of counters. The
 * call fails with E2BIG if the capacity is too small.
 */
int mrc_ext_query_counters(struct ibv_context* context, struct mrc_ext_counter* counters,
                           int* count);

/* These totals run from the device's start. The bytes are payload, and each is counted once. */
struct mrc_ext_traffic {
  uint64_t bytes_sent;         /* Resends are left out. */
  uint64_t bytes_acknowledged; /* An ACK or a SACK has shown that these have arrived. */
  uint64_t bytes_received;
  uint64_t packets_resent;
  uint64_t packets_sent[8]; /* These are the data packets of each plane, resends included. */
};

/*
 * Reads the few counters that a rate is made from. Unlike mrc_ext_query_counters, the call
 * allocates nothing and asks no NIC, so a benchmark may make it every millisecond.
 */
int mrc_ext_query_traffic(struct ibv_context* context, struct mrc_ext_traffic* traffic,
                          size_t size);

struct mrc_ext_qp_info {
  /* The QP has accepted this much payload since it was connected. No packet counts twice. */
  uint64_t bytes_received;
};

int mrc_ext_query_qp(struct mrc_qp* qp, struct mrc_ext_qp_info* info, size_t size);

struct mrc_ext_probe_result {
  uint64_t round_trip_ns; /* This is 0 if the peer did not answer. */
  uint8_t has_next_hop;
  uint8_t next_hop[6];
};

/*
 * Resolves a plane's next hop, and sends the peer EV probes as long as a write of `payload` bytes,
 * until the peer answers or the time is up. If `peer` is NULL, the call only resolves the plane's
 * gateway.
 */
int mrc_ext_probe_plane(struct ibv_context* context, const union ibv_gid* peer, uint32_t plane,
                        uint32_t payload, uint32_t timeout_ms, struct mrc_ext_probe_result* result);

struct mrc_ext_probe {
  union ibv_gid peer;
  uint32_t plane;
  uint32_t payload;       /* The probe is as long as a write of this many bytes. */
  uint64_t round_trip_ns; /* The call sets this, to 0 if no answer came. */
};

/*
 * Sends 1 to 4096 EV probes back to back, each once and on a random EV of its plane, and waits
 * until all are answered or the time is up. The answers are small. A probe waits for its next hop,
 * which the device remembers between calls only while a QP is connected to that peer.
 */
int mrc_ext_probe_burst(struct ibv_context* context, struct mrc_ext_probe* probes, size_t count,
                        uint32_t timeout_ms);

/*
 * For `microseconds`, sends frames to a connected QP's peer, or receives them, with no protocol.
 * Each frame carries `payload` bytes from or into `buffer`. The device's QPs are held up meanwhile.
 * *bytes is set to the number of payload bytes that moved.
 */
int mrc_ext_run_bare_link(struct mrc_qp* qp, int send, void* buffer, size_t length,
                          uint32_t payload, uint32_t microseconds, uint64_t* bytes);
/*
 * Measures round trips on the bare link, one frame at a time. One end sends and times the echoes:
 * on entry *count is the capacity of `round_trips_ns`, and on return it is the number of samples.
 * The other end passes NULL for both, and echoes the frames.
 */
int mrc_ext_bounce_bare_link(struct mrc_qp* qp, void* buffer, uint32_t payload,
                             uint32_t microseconds, uint32_t* round_trips_ns, size_t* count);

/*
 * Denies, or allows again, anything that `mrc ctl deny` accepts: an EV, or a plane, switch or link
 * by its name in the fabric's plan, as in "p0.t1.3". The caller needs the rights of a controller.
 */
int mrc_ext_deny(struct mrc_context* context, const char* name, int deny);

/*
 * The descriptor is readable while mrc_get_async_event has an event, and may be made non-blocking.
 */
int mrc_ext_get_async_fd(struct mrc_context* context, int* fd);

/*
 * Says why this thread's latest failed call failed. The text is valid until the thread's next call.
 */
const char* mrc_ext_last_error(void);
/* The library also logs each failed call to stderr. Pass 0 to turn that off. */
void mrc_ext_log_failed_calls(int enable);

#ifdef __cplusplus
}
#endif

#endif
