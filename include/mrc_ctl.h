/*
 * The MRC controller API, source- and binary-compatible with OCP's version 1.0.1.
 *
 * What is set here belongs to the device: it outlives the caller, and reaches the QPs of other
 * processes. Changing it needs CAP_NET_ADMIN (EPERM), except on the default device. A "port" is a
 * plane, counted from 1. Calls return 0, or -1 and errno, unless said otherwise.
 */
#ifndef MRC_CTL_H
#define MRC_CTL_H

#include "mrc.h"
#include "mrc_ctl_api_ver.h"

#ifdef __cplusplus
extern "C" {
#endif

#define MRC_CTL_MAX_VENDOR_CFG_SIZE 128
#define MRC_CTL_EV_MAX_BYTES 32

/* The device */

enum mrc_ctl_protocol_version {
  MRC_CTL_PROTOCOL_VERSION_0 = 0,
  MRC_CTL_PROTOCOL_VERSION_1 = 1,
};

enum mrc_ctl_attr_opt {
  MRC_CTL_OPT_CAP_EV_PROFILE_MODIFY_ONLINE = 1 << 0,
  MRC_CTL_OPT_CAP_CC_PROFILE_MODIFY_ONLINE = 1 << 1,
  MRC_CTL_OPT_CAP_EV_EVENT = 1 << 2,
  MRC_CTL_OPT_CAP_EV_EXPLICIT_RANGE = 1 << 3, /* a restriction, which this device does not have */
  MRC_CTL_OPT_CAP_EV_EVENT_PRECISE_DROP_CNT = 1 << 4,
  MRC_CTL_OPT_CAP_EP_OP_EV_PROBE = 1 << 5,
};

struct mrc_ctl_device_attr {
  uint32_t mrc_ctl_protocol_version;
  struct {
    uint32_t ev_max_fmt_profiles;
    uint32_t ev_max_profiles;
    uint32_t ev_max_count; /* in all profiles together */
    uint32_t ev_free_count;
    uint32_t ev_max_count_profile;
    uint32_t ev_count_align;
    uint32_t ev_max_width; /* in bits */
    uint32_t ev_fmt_mode_mask;
    uint32_t ev_mode_mask;
    uint32_t ev_op_max_entries;
  } ev;
  struct {
    uint32_t cc_max_profiles;
    const char** algorithms; /* the library's own; it ends in NULL */
  } cc;
  uint32_t phy_port_mask; /* bit 1 is the first plane */
  uint32_t opt_attr;      /* enum mrc_ctl_attr_opt */
};

void mrc_ctl_query_version(uint32_t* current, uint32_t* oldest, uint32_t* vendor_current,
                           uint32_t* vendor_oldest);
/* Any verbs device may be asked. *supported is set to 0, with no error, if it is not MRC. */
int mrc_ctl_query_device_ex(struct ibv_context* context, struct mrc_context* mrc_context,
                            struct mrc_ctl_device_attr* attr, int* supported);
int mrc_ctl_query_device(struct ibv_context* context, struct mrc_ctl_device_attr* attr);

/* Ports. The device's one verbs port is IBV_PORT_DOWN once all of them are disabled. */

enum mrc_ctl_port_admin_state {
  MRC_CTL_PORT_ADMIN_DISABLED = 0,
  MRC_CTL_PORT_ADMIN_ENABLED = 1,
};

enum mrc_ctl_port_attr_mask {
  MRC_CTL_PORT_ADMIN_STATE = 1 << 0,
};

struct mrc_ctl_port_attr {
  enum mrc_ctl_port_admin_state port_admin_state;
};

int mrc_ctl_query_port(struct mrc_context* context, uint8_t port, struct mrc_ctl_port_attr* attr,
                       int attr_mask);
int mrc_ctl_modify_port(struct mrc_context* context, uint8_t port, struct mrc_ctl_port_attr* attr,
                        int attr_mask);

/*
 * Profiles. Every id starts in INIT, and moves one step at a time. Leaving ONLINE gives EBUSY while
 * the profile is in use. With CUR_STATE, a change happens only from that state. An array that is
 * too short for a query gives E2BIG, and its count becomes the one that is needed.
 */

enum mrc_ctl_profile_state {
  MRC_CTL_PROFILE_INIT = 0,
  MRC_CTL_PROFILE_OFFLINE = 1,
  MRC_CTL_PROFILE_ONLINE = 2,
};

/* EV formats. OFFLINE needs the mode, and ONLINE the fields. */

enum mrc_ctl_ev_fmt_mode {
  MRC_CTL_EV_FMT_MODE_STEV = 1 << 0, /* 32 bits: the flow label's low half, and the source port */
  MRC_CTL_EV_FMT_MODE_SRV6 = 1 << 1, /* 128 of the outer destination, and 128 of an SRH's segment */
  MRC_CTL_EV_FMT_MODE_UDP = 1 << 2,  /* 16: the source port */
};

enum mrc_ctl_ev_fmt_op {
  MRC_CTL_EV_FMT_OP_MODIFY_FIELDS = 0,
  MRC_CTL_EV_FMT_OP_QUERY_FIELDS = 1,
};

enum mrc_ctl_ev_fmt_profile_attr_mask {
  MRC_CTL_EV_FMT_PROFILE_STATE = 1 << 0,
  MRC_CTL_EV_FMT_PROFILE_CUR_STATE = 1 << 1,
  MRC_CTL_EV_FMT_PROFILE_MODE = 1 << 2,
  MRC_CTL_EV_FMT_PROFILE_OP = 1 << 3,
  MRC_CTL_EV_FMT_VENDOR_CFG = MRC_MASK_TOP_BIT,
};

struct mrc_ctl_ev_fmt_field {
  uint8_t width;
};

struct mrc_ctl_ev_fmt_profile_attr {
  enum mrc_ctl_profile_state profile_state;
  enum mrc_ctl_profile_state cur_profile_state;
  enum mrc_ctl_ev_fmt_mode ev_fmt_mode;
  struct {
    enum mrc_ctl_ev_fmt_op op;
    struct mrc_ctl_ev_fmt_field* fmt_fields; /* from the most significant bit down */
    int fmt_field_count;
  } ev_fmt_op;
  uint8_t vendor_cfg[MRC_CTL_MAX_VENDOR_CFG_SIZE];
};

int mrc_ctl_modify_ev_fmt_profile(struct mrc_context* context, uint64_t id,
                                  struct mrc_ctl_ev_fmt_profile_attr* attr, int attr_mask);
int mrc_ctl_query_ev_fmt_profile(struct mrc_context* context, uint64_t id,
                                 struct mrc_ctl_ev_fmt_profile_attr* attr, int attr_mask);

/*
 * EV profiles. OFFLINE needs the mode and, unless that is AUTO, a format and a count; generated EVs
 * need fields too. ONLINE then needs the format ONLINE, ev_min_active, the event mask, and every
 * explicit EV. A QP that names no profile has profile 0, if that is ONLINE.
 */

/* A number is the first four bytes, in host order. */
typedef uint8_t mrc_ctl_ev_t[MRC_CTL_EV_MAX_BYTES];

struct mrc_ctl_ev {
  mrc_ctl_ev_t val;
  uint8_t port;
};

/* What an explicit profile holds until REPLACE_EV fills it. */
#ifdef __cplusplus
#define MRC_CTL_EV_UNPOPULATED (mrc_ctl_ev{})
#else
#define MRC_CTL_EV_UNPOPULATED ((struct mrc_ctl_ev){{0}, 0})
#endif

enum mrc_ctl_ev_state {
  MRC_CTL_EV_GOOD = 1 << 0,
  MRC_CTL_EV_ASSUMED_BAD = 1 << 1, /* by some QP; a controller cannot set it */
  MRC_CTL_EV_DENIED = 1 << 2,
  MRC_CTL_EV_UNKNOWN = MRC_MASK_TOP_BIT,
};

enum mrc_ctl_ev_mode {
  MRC_CTL_EV_MODE_AUTO = 1 << 0, /* as the config file's routing makes them */
  MRC_CTL_EV_MODE_EXP = 1 << 1,
  MRC_CTL_EV_MODE_GEN = 1 << 2,
};

enum mrc_ctl_ev_op {
  MRC_CTL_EV_OP_REPLACE_EV = 0,
  MRC_CTL_EV_OP_MODIFY_EV_STATE = 1,
  MRC_CTL_EV_OP_QUERY_EV_STATE = 2,
  MRC_CTL_EV_OP_QUERY_EV_ARRAY = 3,
};

enum mrc_ctl_ev_op_flags {
  MRC_CTL_EV_OP_F_ALL_COPIES = 1 << 0,
};

/* Entries apply in turn. Those before one that fails stay applied; ENOENT if `ev` is not there. */
struct mrc_ctl_ev_op_entry {
  struct mrc_ctl_ev ev;
  struct mrc_ctl_ev ev_new;
  enum mrc_ctl_ev_state state;
  uint32_t flags;
};

enum mrc_ctl_ev_fields_op {
  MRC_CTL_EV_FIELDS_OP_MODIFY_FIELDS = 0,
  MRC_CTL_EV_FIELDS_OP_QUERY_FIELDS = 1,
};

/* init_val, with the bits of `mask` replaced by those of a number from min_val to max_val. */
struct mrc_ctl_ev_field {
  uint32_t width;
  uint32_t init_val;
  uint32_t min_val;
  uint32_t max_val;
  uint32_t mask;
};

enum mrc_ctl_ev_profile_attr_mask {
  MRC_CTL_EV_PROFILE_STATE = 1 << 0,
  MRC_CTL_EV_PROFILE_CUR_STATE = 1 << 1,
  MRC_CTL_EV_PROFILE_MODE = 1 << 2,
  MRC_CTL_EV_PROFILE_FMT_ID = 1 << 3,
  MRC_CTL_EV_PROFILE_COUNT = 1 << 4,
  MRC_CTL_EV_PROFILE_MIN_ACTIVE = 1 << 5,
  MRC_CTL_EV_PROFILE_EVENT_MASK = 1 << 6,
  MRC_CTL_EV_PROFILE_EV_OP = 1 << 7, /* this or the next, not both */
  MRC_CTL_EV_PROFILE_EV_FIELDS_OP = 1 << 8,
  MRC_CTL_EV_PROFILE_VENDOR_CFG = MRC_MASK_TOP_BIT,
};

struct mrc_ctl_ev_profile_attr {
  enum mrc_ctl_profile_state profile_state;
  enum mrc_ctl_profile_state cur_profile_state;
  enum mrc_ctl_ev_mode ev_mode;
  uint64_t ev_fmt_profile_id;
  uint32_t ev_count;
  uint32_t ev_min_active; /* a QP keeps this many, however bad they look */
  int ev_event_mask;      /* MRC_CTL_EV_GOOD and MRC_CTL_EV_ASSUMED_BAD */
  struct {
    enum mrc_ctl_ev_op op;
    struct mrc_ctl_ev_op_entry* entries;
    int entry_count;
  } ev_op;
  struct {
    enum mrc_ctl_ev_fields_op op;
    struct mrc_ctl_ev_field* fields;
    int field_count;
  } ev_fields_op;
  uint8_t vendor_cfg[MRC_CTL_MAX_VENDOR_CFG_SIZE];
};

int mrc_ctl_modify_ev_profile(struct mrc_context* context, uint64_t id,
                              struct mrc_ctl_ev_profile_attr* attr, int attr_mask);
int mrc_ctl_query_ev_profile(struct mrc_context* context, uint64_t id,
                             struct mrc_ctl_ev_profile_attr* attr, int attr_mask);

/* Congestion control profiles. OFFLINE needs the algorithm, and ONLINE NSCC's configuration. */

/* In bytes and nanoseconds. A field that is 0 keeps the value that follows from the config file. */
struct mrc_ctl_cc_nscc_cfg {
  uint8_t disable_qa;
  uint32_t adjust_bytes_threshold;
  uint32_t adjust_period_threshold;
  uint32_t base_rtt;
  float eta;
  float fi;
  float fi_scale;
  float gamma;
  float max_md_jump;
  uint32_t max_cwnd;
  uint8_t qa_gate;
  uint32_t qa_threshold;
  uint32_t target_delay;
};

enum mrc_ctl_cc_profile_attr_mask {
  MRC_CTL_CC_PROFILE_STATE = 1 << 0,
  MRC_CTL_CC_PROFILE_CUR_STATE = 1 << 1,
  MRC_CTL_CC_PROFILE_ALGORITHM = 1 << 2,
  MRC_CTL_CC_PROFILE_CONFIG = 1 << 3,
  MRC_CTL_CC_PROFILE_VENDOR_CFG = MRC_MASK_TOP_BIT,
};

struct mrc_ctl_cc_profile_attr {
  enum mrc_ctl_profile_state profile_state;
  enum mrc_ctl_profile_state cur_profile_state;
  const char* algorithm; /* "uet-1.0-nscc", or NULL for a fixed window */
  const void* cc_config; /* from a query: valid until this thread's next one */
  uint8_t vendor_cfg[MRC_CTL_MAX_VENDOR_CFG_SIZE];
};

int mrc_ctl_modify_cc_profile(struct mrc_context* context, uint64_t id,
                              struct mrc_ctl_cc_profile_attr* attr, int attr_mask);
int mrc_ctl_query_cc_profile(struct mrc_context* context, uint64_t id,
                             struct mrc_ctl_cc_profile_attr* attr, int attr_mask);

/* EV events, of the QPs of every process on the device */

struct mrc_ctl_ev_event {
  uint64_t profile_id;
  struct mrc_ctl_ev ev;
  uint32_t drop_count; /* the events that found no room, since the one before this */
#if MRC_CTL_API_VER_USED >= MRC_CTL_API_VER(1, 0, 1)
  enum mrc_ctl_ev_state state;
#endif
};

/* As mrc_create_cq. It is armed and destroyed like any CQ. */
struct mrc_cq* mrc_ctl_create_ev_event_cq(struct mrc_context* context, int cqe, void* cq_context,
                                          struct mrc_comp_channel* channel, int comp_vector);
/* Returns how many it gave, or a negative errno value. */
int mrc_ctl_poll_ev_event(struct mrc_cq* cq, int num_entries, struct mrc_ctl_ev_event* events);

/* Endpoint operations */

enum mrc_ctl_ep_op_type {
  MRC_CTL_EP_OP_EV_PROBE = 0,
  MRC_CTL_EP_OP_PORT_STATUS_UPDATE = 1,
};

struct mrc_ctl_ep_req {
  uint16_t req_id;
  union ibv_gid sgid;
  union ibv_gid dgid;
  enum mrc_ctl_ev_fmt_mode ev_fmt_mode;
  struct mrc_ctl_ev req_ev;
  union {
    struct {
      uint32_t port_status; /* the ports that work, as in phy_port_mask */
    } port_status_update;
  } op;
};

struct mrc_ctl_ep_rsp {
  uint16_t req_id;
  uint8_t port;     /* that it came in on */
  unsigned int rtt; /* in nanoseconds */
  uint8_t adj_svc_time;
};

/* Sends through the process that has the ports, or starts them. Responses are in the order that
   they came. If some are missing at the end it gives ETIMEDOUT, and the others. */
int mrc_ctl_ep_batch_send_wait(struct mrc_context* context, uint8_t dscp,
                               enum mrc_ctl_ep_op_type op, struct mrc_ctl_ep_req* requests,
                               int count, uint32_t timeout_ns, struct mrc_ctl_ep_rsp* responses,
                               int* response_count);

#ifdef __cplusplus
}
#endif

#endif
