/*
 * The MRC controller API, which configures a device's paths and congestion control. It is source-
 * and binary-compatible with OCP's version 1.0.1.
 *
 * Settings belong to the device: they outlive the caller, and reach the QPs of other processes.
 * Changing them needs CAP_NET_ADMIN (or fails with EPERM), except on the default device, which is
 * the one that exists without a config file. Calls return 0, or -1 and errno, unless said
 * otherwise.
 *
 * An EV (entropy value) is the header bits that select a packet's path, and a QP sprays its packets
 * over the EVs of its profile. A "port" is the device's link to one plane, an independent network
 * of the fabric. Ports are numbered from 1.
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
  /* This flag is a restriction, which this device does not have. */
  MRC_CTL_OPT_CAP_EV_EXPLICIT_RANGE = 1 << 3,
  MRC_CTL_OPT_CAP_EV_EVENT_PRECISE_DROP_CNT = 1 << 4,
  MRC_CTL_OPT_CAP_EP_OP_EV_PROBE = 1 << 5,
};

struct mrc_ctl_device_attr {
  uint32_t mrc_ctl_protocol_version;
  struct {
    uint32_t ev_max_fmt_profiles;
    uint32_t ev_max_profiles;
    uint32_t ev_max_count; /* The limit is for all profiles together. */
    uint32_t ev_free_count;
    uint32_t ev_max_count_profile;
    uint32_t ev_count_align;
    uint32_t ev_max_width; /* The width is in bits. */
    uint32_t ev_fmt_mode_mask;
    uint32_t ev_mode_mask;
    uint32_t ev_op_max_entries;
  } ev;
  struct {
    uint32_t cc_max_profiles;
    const char** algorithms; /* The library owns this list, which ends in NULL. */
  } cc;
  uint32_t phy_port_mask; /* Bit 1 is the first port. */
  uint32_t opt_attr;      /* The bits are from enum mrc_ctl_attr_opt. */
};

void mrc_ctl_query_version(uint32_t* current, uint32_t* oldest, uint32_t* vendor_current,
                           uint32_t* vendor_oldest);
/* Any verbs device may be queried. For a non-MRC device, *supported is set to 0, with no error. */
int mrc_ctl_query_device_ex(struct ibv_context* context, struct mrc_context* mrc_context,
                            struct mrc_ctl_device_attr* attr, int* supported);
int mrc_ctl_query_device(struct ibv_context* context, struct mrc_ctl_device_attr* attr);

/* Ports. The device's one verbs port is IBV_PORT_DOWN once all these ports are disabled. */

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
 * Profiles. Every profile id starts in INIT, and moves between the states one step at a time.
 * Leaving ONLINE fails with EBUSY while the profile is in use. With CUR_STATE in the mask, a change
 * happens only if the profile is in that state. If an array is too short for a query, the call
 * fails with E2BIG and sets the array's count to the number needed.
 */

enum mrc_ctl_profile_state {
  MRC_CTL_PROFILE_INIT = 0,
  MRC_CTL_PROFILE_OFFLINE = 1,
  MRC_CTL_PROFILE_ONLINE = 2,
};

/*
 * EV formats. A format says which header bits carry an EV. It needs its mode to go OFFLINE, and its
 * fields to go ONLINE.
 */

enum mrc_ctl_ev_fmt_mode {
  /* A structured EV has 32 bits: the low 16 bits of the flow label, and the UDP source port. */
  MRC_CTL_EV_FMT_MODE_STEV = 1 << 0,
  /*
   * An SRv6 EV has the 128 bits of the outer destination address, and the 128 bits of one segment
   * in a segment routing header (SRH).
   */
  MRC_CTL_EV_FMT_MODE_SRV6 = 1 << 1,
  MRC_CTL_EV_FMT_MODE_UDP = 1 << 2, /* The EV is the 16-bit UDP source port. */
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
    struct mrc_ctl_ev_fmt_field* fmt_fields; /* The most significant field comes first. */
    int fmt_field_count;
  } ev_fmt_op;
  uint8_t vendor_cfg[MRC_CTL_MAX_VENDOR_CFG_SIZE];
};

int mrc_ctl_modify_ev_fmt_profile(struct mrc_context* context, uint64_t id,
                                  struct mrc_ctl_ev_fmt_profile_attr* attr, int attr_mask);
int mrc_ctl_query_ev_fmt_profile(struct mrc_context* context, uint64_t id,
                                 struct mrc_ctl_ev_fmt_profile_attr* attr, int attr_mask);

/*
 * EV profiles. To go OFFLINE, a profile needs its mode and, unless the mode is AUTO, a format and a
 * count; generated EVs need fields too. To go ONLINE, it then needs an ONLINE format,
 * ev_min_active, the event mask, and every explicit EV. A QP that names no profile uses profile 0,
 * if profile 0 is ONLINE.
 */

/* A UDP or structured EV is a number in the first four bytes, in host order. */
typedef uint8_t mrc_ctl_ev_t[MRC_CTL_EV_MAX_BYTES];

struct mrc_ctl_ev {
  mrc_ctl_ev_t val;
  uint8_t port;
};

/* An explicit profile's entries have this value until REPLACE_EV fills them. */
#ifdef __cplusplus
#define MRC_CTL_EV_UNPOPULATED (mrc_ctl_ev{})
#else
#define MRC_CTL_EV_UNPOPULATED ((struct mrc_ctl_ev){{0}, 0})
#endif

enum mrc_ctl_ev_state {
  MRC_CTL_EV_GOOD = 1 << 0,
  /* Some QP has judged the EV bad. A controller cannot set this state. */
  MRC_CTL_EV_ASSUMED_BAD = 1 << 1,
  MRC_CTL_EV_DENIED = 1 << 2,
  MRC_CTL_EV_UNKNOWN = MRC_MASK_TOP_BIT,
};

enum mrc_ctl_ev_mode {
  MRC_CTL_EV_MODE_AUTO = 1 << 0, /* The EVs follow from the config file's routing. */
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

/*
 * Entries are applied in order, and those before an entry that fails stay applied. An entry fails
 * with ENOENT if the profile does not have `ev`.
 */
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

/*
 * A generated field is init_val, with the bits of `mask` replaced by those of a number from min_val
 * to max_val.
 */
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
  MRC_CTL_EV_PROFILE_EV_OP = 1 << 7, /* A mask may have EV_OP or EV_FIELDS_OP, but not both. */
  MRC_CTL_EV_PROFILE_EV_FIELDS_OP = 1 << 8,
  MRC_CTL_EV_PROFILE_VENDOR_CFG = MRC_MASK_TOP_BIT,
};

struct mrc_ctl_ev_profile_attr {
  enum mrc_ctl_profile_state profile_state;
  enum mrc_ctl_profile_state cur_profile_state;
  enum mrc_ctl_ev_mode ev_mode;
  uint64_t ev_fmt_profile_id;
  uint32_t ev_count;
  uint32_t ev_min_active; /* A QP keeps using this many EVs, however bad they look. */
  int ev_event_mask;      /* The bits are MRC_CTL_EV_GOOD and MRC_CTL_EV_ASSUMED_BAD. */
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

/*
 * Congestion control (CC) profiles. A profile needs its algorithm to go OFFLINE. For NSCC, Ultra
 * Ethernet's network-signal congestion control, it needs the configuration to go ONLINE.
 */

/*
 * Sizes are in bytes, and times in nanoseconds. A field that is 0 keeps the value that follows from
 * the config file.
 */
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
  const char* algorithm; /* This is "uet-1.0-nscc", or NULL for a fixed window. */
  const void* cc_config; /* A query's result is valid until this thread's next query. */
  uint8_t vendor_cfg[MRC_CTL_MAX_VENDOR_CFG_SIZE];
};

int mrc_ctl_modify_cc_profile(struct mrc_context* context, uint64_t id,
                              struct mrc_ctl_cc_profile_attr* attr, int attr_mask);
int mrc_ctl_query_cc_profile(struct mrc_context* context, uint64_t id,
                             struct mrc_ctl_cc_profile_attr* attr, int attr_mask);

/* EV events. They report that a QP of any process on the device has judged an EV bad or good. */

struct mrc_ctl_ev_event {
  uint64_t profile_id;
  struct mrc_ctl_ev ev;
  uint32_t drop_count; /* This many events were dropped since the previous event. */
#if MRC_CTL_API_VER_USED >= MRC_CTL_API_VER(1, 0, 1)
  enum mrc_ctl_ev_state state;
#endif
};

/* The arguments are those of mrc_create_cq. The CQ is armed and destroyed like any other. */
struct mrc_cq* mrc_ctl_create_ev_event_cq(struct mrc_context* context, int cqe, void* cq_context,
                                          struct mrc_comp_channel* channel, int comp_vector);
/* Returns the number of events, or a negative errno value. */
int mrc_ctl_poll_ev_event(struct mrc_cq* cq, int num_entries, struct mrc_ctl_ev_event* events);

/* Endpoint operations. These are requests between two nodes that need no QP. */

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
      uint32_t port_status; /* These ports work. The bits are as in phy_port_mask. */
    } port_status_update;
  } op;
};

struct mrc_ctl_ep_rsp {
  uint16_t req_id;
  uint8_t port;     /* The response arrived on this port. */
  unsigned int rtt; /* The round-trip time is in nanoseconds. */
  uint8_t adj_svc_time;
};

/*
 * Sends the requests through the process that has the device's ports open, or starts the ports if
 * no process has. Responses are in the order of their arrival. If some are missing at the timeout,
 * the call fails with ETIMEDOUT and still returns the others.
 */
int mrc_ctl_ep_batch_send_wait(struct mrc_context* context, uint8_t dscp,
                               enum mrc_ctl_ep_op_type op, struct mrc_ctl_ep_req* requests,
                               int count, uint32_t timeout_ns, struct mrc_ctl_ep_rsp* responses,
                               int* response_count);

#ifdef __cplusplus
}
#endif

#endif
