/*
 * The application API of MRC (Multipath Reliable Connection), an RDMA transport that sprays each
 * QP's packets over many paths. It is source- and binary-compatible with OCP's version 1.0.1.
 *
 * Devices, protection domains, memory regions, ports and GIDs come from libibverbs; link with -lmrc
 * before -libverbs. Work requests and completions are the verbs types.
 *
 * A call that has an ibv_* counterpart reports errors as the counterpart does: NULL and errno, or
 * an errno value. The other calls return 0, or -1 and errno. All calls are thread-safe.
 *
 * The MPR (maximum PSN range) is the window of packet sequence numbers that a responder tracks. A
 * WIMM is a write with immediate. An EV (entropy value) is the header bits that select a packet's
 * path, and CC is congestion control. A congested switch may trim a packet to its headers.
 */
#ifndef MRC_H
#define MRC_H

#include <infiniband/verbs.h>
#include <stdint.h>

#include "mrc_api_ver.h"

#ifdef __cplusplus
extern "C" {
#endif

#define MRC_MAX_VENDOR_CFG_SIZE 128

/* This is bit 31 as an int, because C before C23 allows no other type in an enum. */
#define MRC_MASK_TOP_BIT (-0x7FFFFFFF - 1)

struct mrc_context;
struct mrc_comp_channel;
struct mrc_cq;
struct mrc_qp_hint;
struct mrc_qp;

/* Devices and contexts */

enum mrc_protocol_version {
  MRC_PROTOCOL_VERSION_0 = 0, /* The library chooses the version. */
  MRC_PROTOCOL_VERSION_1 = 1,
};

enum mrc_device_cap {
  MRC_DEVICE_CAP_TRIM_NACK = 1 << 0,   /* The device answers a trimmed packet with a NACK. */
  MRC_DEVICE_CAP_DYNAMIC_MPR = 1 << 1, /* The MPR can change while a QP is connected. */
  MRC_DEVICE_CAP_SVC_TIME = 1 << 2,    /* A responder reports how long it held a request. */
};

struct mrc_device_attr {
  uint32_t mrc_protocol_version;
  struct {
    uint16_t max_wimm;      /* A requester may have this many WIMMs in flight. */
    uint16_t max_wimm_dest; /* A responder can hold this many WIMMs. */
  } wimm_attr;
  struct {
    uint8_t max_mpr;        /* This is the largest MPR, in units of 128 packets. */
    uint8_t mpr_resolution; /* This is the step between MPRs, in the same units. */
  } mpr_attr;
  struct {
    uint32_t max_qp_hint;
  } qp_attr;
  uint32_t cap; /* The bits are from enum mrc_device_cap. */
};

struct mrc_context_attr {
  uint32_t mrc_api_version_used; /* In either field, 0 lets the library choose. */
  uint32_t mrc_vendor_api_version_used;
};

void mrc_query_version(uint32_t* current, uint32_t* oldest, uint32_t* vendor_current,
                       uint32_t* vendor_oldest);

/* Any verbs device may be queried. For a non-MRC device, *supported is set to 0, with no error. */
int mrc_query_device(struct ibv_context* context, struct mrc_device_attr* attr, int* supported);
int mrc_query_device_ex(struct ibv_context* context, struct mrc_context* mrc_context,
                        struct mrc_device_attr* attr, int* supported);

/* attr may be NULL. Destroying a context that still has objects fails with EBUSY. */
struct mrc_context* mrc_create_context(struct ibv_context* context, struct mrc_context_attr* attr);
int mrc_destroy_context(struct mrc_context* context);

/* Completions */

int mrc_create_comp_channel(struct mrc_context* context, struct mrc_comp_channel** channel);
/* The descriptor is readable while an event waits, and may be made non-blocking. */
int mrc_get_comp_channel_fd(struct mrc_comp_channel* channel, int* fd);
int mrc_destroy_comp_channel(struct mrc_comp_channel* channel);

struct mrc_cq* mrc_create_cq(struct mrc_context* context, int cqe, void* cq_context,
                             struct mrc_comp_channel* channel, int comp_vector);
/*
 * Polling also processes the device's packets. The result is negative once a CQ that overran has
 * been emptied.
 */
int mrc_poll_cq(struct mrc_cq* cq, int num_entries, struct ibv_wc* wc);
int mrc_destroy_cq(struct mrc_cq* cq);

int mrc_req_notify_cq(struct mrc_cq* cq, int solicited_only);
int mrc_get_cq_event(struct mrc_comp_channel* channel, struct mrc_cq** cq, void** cq_context);
void mrc_ack_cq_events(struct mrc_cq* cq, unsigned int nevents);

/* Traffic hints */

enum mrc_qp_hint_attr_mask {
  MRC_QP_HINT_NUM_QPS_PER_PEER = 1 << 0,
  MRC_QP_HINT_NUM_SEND_PEERS = 1 << 1,
  MRC_QP_HINT_NUM_REMOTE_RECV_PEERS = 1 << 2,
  MRC_QP_HINT_VENDOR_CFG = MRC_MASK_TOP_BIT,
};

struct mrc_qp_hint_attr {
  int num_qps_per_peer;
  int num_send_peers;        /* This node sends to this many peers at once. */
  int num_remote_recv_peers; /* This many senders share the target. */
  uint8_t vendor_cfg[MRC_MAX_VENDOR_CFG_SIZE];
};

struct mrc_qp_hint_init_attr {
  struct mrc_qp_hint_attr attr;
};

struct mrc_qp_hint* mrc_create_qp_hint(struct mrc_context* context,
                                       struct mrc_qp_hint_init_attr* init_attr);
int mrc_query_qp_hint(struct mrc_qp_hint* hint, struct mrc_qp_hint_attr* attr, int attr_mask);
int mrc_modify_qp_hint(struct mrc_qp_hint* hint, struct mrc_qp_hint_attr* attr, int attr_mask);
/* This fails with EBUSY while a QP uses the hint. */
int mrc_destroy_qp_hint(struct mrc_qp_hint* hint);

/* Queue pairs */

struct mrc_qp_init_attr {
  void* qp_context;
  struct mrc_cq* send_cq;
  struct mrc_cq* recv_cq;
  struct ibv_qp_cap cap;
  int sq_sig_all;
  struct ibv_pd* pd;
  /*
   * IBV_QP_EX_WITH_RDMA_WRITE and IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM are allowed. Both operations
   * work whether or not they are named here.
   */
  uint64_t send_ops_flags;
  enum mrc_protocol_version protocol_version;
};

enum mrc_qp_attr_mask {
  MRC_QP_MAX_WIMM = 1 << 0,
  MRC_QP_MAX_WIMM_DEST = 1 << 1,
  MRC_QP_MPR = 1 << 2,
  MRC_QP_MPR_DEST = 1 << 3,
  MRC_QP_TIMEOUT = 1 << 4,
  MRC_QP_EV_PROFILE_ID = 1 << 5,
  MRC_QP_CC_PROFILE_ID = 1 << 6,
  MRC_QP_HINT = 1 << 7,
  MRC_QP_RETRY_CNT = 1 << 8,
  MRC_QP_CAP = 1 << 9,
  MRC_QP_VENDOR_CFG = MRC_MASK_TOP_BIT,
};

enum mrc_qp_cap {
  MRC_QP_CAP_TRIM_NACK_DEST_UNSUPPORTED = 1 << 0,
  MRC_QP_CAP_DYNAMIC_MPR = 1 << 1,
  MRC_QP_CAP_SVC_TIME_DEST_UNSUPPORTED = 1 << 2,
};

/*
 * Every attribute is optional. Set the responder's attributes (*_dest) no later than RTR, and the
 * requester's no later than RTS.
 */
struct mrc_qp_attr {
  struct {
    uint8_t mpr;      /* This is the peer's MPR, in units of 128 packets. The default is 32. */
    uint8_t mpr_dest; /* This is the local responder's MPR. */
  } mpr;
  struct {
    uint16_t max_wimm;      /* The peer can hold this many WIMMs. The default is 32. */
    uint16_t max_wimm_dest; /* The local responder can hold this many WIMMs. */
  } wimm;
  uint8_t timeout; /* The ACK timeout is 1.024 us * 2^timeout. The largest value is 24. */
  struct {
    uint64_t ev_profile_id; /* An id of 0 selects the device's default. */
    uint64_t cc_profile_id;
  } profile;
  struct {
    uint8_t linear_cnt; /* This many retries, at most 7, are one timeout apart. */
    uint8_t exp_cnt;    /* This many more follow with doubling waits; 25 means no limit. */
  } retry;
  struct mrc_qp_hint* qp_hint;
  uint32_t cap; /* The bits are from enum mrc_qp_cap. */
  uint8_t vendor_cfg[MRC_MAX_VENDOR_CFG_SIZE];
};

struct mrc_qp* mrc_create_qp(struct mrc_context* context, struct mrc_qp_init_attr* init_attr);
int mrc_destroy_qp(struct mrc_qp* qp);
int mrc_get_qpn(struct mrc_qp* qp, uint32_t* qpn);

/*
 * A QP moves through RESET, INIT, RTR and RTS as in verbs. A structure whose mask is 0 may be NULL.
 */
int mrc_modify_qp(struct mrc_qp* qp, struct ibv_qp_attr* vattr, int vattr_mask,
                  struct mrc_qp_attr* mrc_attr, int mrc_attr_mask);
/* Fills every structure that is not NULL, whatever the masks. */
int mrc_query_qp(struct mrc_qp* qp, struct ibv_qp_attr* vattr, int vattr_mask,
                 struct mrc_qp_attr* mrc_attr, int mrc_attr_mask,
                 struct mrc_qp_init_attr* init_attr);

/* The opcodes are IBV_WR_RDMA_WRITE and IBV_WR_RDMA_WRITE_WITH_IMM. Bytes land in any order. */
int mrc_post_send(struct mrc_qp* qp, struct ibv_send_wr* wr, struct ibv_send_wr** bad_wr);
/* MRC has no RNR retry: a write with immediate that finds no receive ends the connection. */
int mrc_post_recv(struct mrc_qp* qp, struct ibv_recv_wr* wr, struct ibv_recv_wr** bad_wr);

/* Asynchronous events */

struct mrc_async_event {
  union {
    struct mrc_cq* cq;
    struct mrc_qp* qp;
    int port_num;
  } element;
  enum ibv_event_type event_type;
};

/*
 * Blocks until there is an event. Every event must be acknowledged before its CQ or QP can be
 * destroyed.
 */
int mrc_get_async_event(struct mrc_context* context, struct mrc_async_event* event);
void mrc_ack_async_event(struct mrc_async_event* event);

#ifdef __cplusplus
}
#endif

#endif
