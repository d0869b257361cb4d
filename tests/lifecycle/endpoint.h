/* One end of a connection, for the scenarios in main.c. A function that fails prints the library's
 * last error, and ends the process with status 1. */
#pragma once

#include <mrc_ext.h>

#define NEED(condition) need(condition, #condition)

struct endpoint {
  struct ibv_context* verbs;
  struct ibv_pd* pd;
  struct ibv_mr* mr;
  struct ibv_comp_channel* channel;
  struct ibv_cq* cq;
  struct ibv_qp* qp;
  /* These name the peer's region. */
  uint64_t remote_address;
  uint32_t rkey;
};

void need(int holds, const char* what);

/* Opens mrc0, and makes a PD and a region. This does not start the device. */
struct endpoint open_endpoint(void);
union ibv_gid gid_of(const struct endpoint* end);
/* Makes a channel, a CQ and a QP, and connects the QP to that of the process at the other end of
 * `socket`. With a `socket` of -1, the QP connects to itself. */
void connect_endpoint(struct endpoint* end, int socket);
void close_endpoint(const struct endpoint* end);

/* Posts a write that takes many polls of the engine. */
void post_write(const struct endpoint* end);
/* Polls until a request completes, and returns its status. */
enum ibv_wc_status poll_for_status(const struct endpoint* end);
/* Writes and sleeps on the channel, so that only the background thread can complete the write. */
void write_and_sleep(const struct endpoint* end);
