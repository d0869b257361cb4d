#include "endpoint.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum { kHalf = 4 << 20 };

struct card {
  union ibv_gid gid;
  uint64_t address;
  uint32_t rkey;
  uint32_t qpn;
};

static uint8_t memory[2 * kHalf];

void need(int holds, const char* what) {
  if (holds) return;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
  printf("It does not hold that %s. Last error: %s\n", what, mrc_ext_last_error());
  _exit(1);
}

struct endpoint open_endpoint(void) {
  int count = 0;
  struct ibv_device** list = ibv_get_device_list(&count);
  NEED(list != NULL);
  struct endpoint end = {.verbs = ibv_open_device(list[count - 1])};
  ibv_free_device_list(list);
  NEED(end.verbs != NULL);
  end.pd = ibv_alloc_pd(end.verbs);
  NEED(end.pd != NULL);
  end.mr =
      ibv_reg_mr(end.pd, memory, sizeof memory, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
  NEED(end.mr != NULL);
  return end;
}

union ibv_gid gid_of(const struct endpoint* end) {
  union ibv_gid gid;
  NEED(ibv_query_gid(end->verbs, 1, 0, &gid) == 0);
  return gid;
}

/* Cancellation is disabled here, so that a scenario meets only the library's cancellation points.
 */
static struct card exchange(int socket, struct card own) {
  if (socket < 0) return own;
  struct card other;
  int before = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
  NEED(send(socket, &own, sizeof own, MSG_NOSIGNAL) == sizeof own);
  NEED(recv(socket, &other, sizeof other, MSG_WAITALL) == sizeof other);
  pthread_setcancelstate(before, NULL);
  return other;
}

void connect_endpoint(struct endpoint* end, int socket) {
  end->channel = ibv_create_comp_channel(end->verbs);
  NEED(end->channel != NULL);
  end->cq = ibv_create_cq(end->verbs, 4, NULL, end->channel, 0);
  NEED(end->cq != NULL);
  struct ibv_qp_init_attr init = {.send_cq = end->cq,
                                  .recv_cq = end->cq,
                                  .cap = {4, 1, 1, 1, 0},
                                  .qp_type = IBV_QPT_RC,
                                  .sq_sig_all = 1};
  end->qp = ibv_create_qp(end->pd, &init);
  NEED(end->qp != NULL);

  const struct card own = {gid_of(end), (uintptr_t)&memory[kHalf], end->mr->rkey, end->qp->qp_num};
  const struct card peer = exchange(socket, own);
  end->remote_address = peer.address;
  end->rkey = peer.rkey;
  struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT,
                             .path_mtu = IBV_MTU_1024,
                             .dest_qp_num = peer.qpn,
                             .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                             .ah_attr = {.grh.dgid = peer.gid, .is_global = 1}};
  NEED(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS) == 0);
  attr.qp_state = IBV_QPS_RTR;
  const int to_rtr = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  NEED(ibv_modify_qp(end->qp, &attr, to_rtr) == 0);
  attr.qp_state = IBV_QPS_RTS;
  NEED(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN) == 0);
  exchange(socket, own); /* Both QPs are now ready. */
}

void close_endpoint(const struct endpoint* end) {
  NEED(ibv_destroy_qp(end->qp) == 0);
  NEED(ibv_destroy_cq(end->cq) == 0);
  NEED(ibv_destroy_comp_channel(end->channel) == 0);
  NEED(ibv_dereg_mr(end->mr) == 0);
  NEED(ibv_dealloc_pd(end->pd) == 0);
  NEED(ibv_close_device(end->verbs) == 0);
}

void post_write(const struct endpoint* end) {
  struct ibv_sge piece = {(uintptr_t)memory, kHalf, end->mr->lkey};
  struct ibv_send_wr request = {.sg_list = &piece,
                                .num_sge = 1,
                                .opcode = IBV_WR_RDMA_WRITE,
                                .wr.rdma = {end->remote_address, end->rkey}};
  struct ibv_send_wr* refused = NULL;
  NEED(ibv_post_send(end->qp, &request, &refused) == 0);
}

enum ibv_wc_status poll_for_status(const struct endpoint* end) {
  struct ibv_wc completion;
  int count = 0;
  while (count == 0) count = ibv_poll_cq(end->cq, 1, &completion);
  NEED(count == 1);
  return completion.status;
}

void write_and_sleep(const struct endpoint* end) {
  NEED(ibv_req_notify_cq(end->cq, 0) == 0);
  post_write(end);
  struct ibv_cq* cq = NULL;
  void* context = NULL;
  NEED(ibv_get_cq_event(end->channel, &cq, &context) == 0);
  ibv_ack_cq_events(cq, 1);
  NEED(poll_for_status(end) == IBV_WC_SUCCESS);
}
