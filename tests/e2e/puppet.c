/* One MRC QP, worked by lines on the standard input. Each is answered by a line.
 *   connect QPN PSN      to fd00::2, with a path MTU of 256, MPR 1 and two immediates
 *   write ID LENGTH      of the memory's second half, to address 0x1000 with the key 0x77
 *   receive ID
 *   poll                 a completion's id, status and immediate, if there is one
 *   probe PLANE          "answered", or after 20 s "unanswered"
 *   dump OFFSET LENGTH   in hex
 *   register             anew, which makes the key stale
 *   recreate             the QP, which makes its number stale */
#include <mrc_ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kHalf = 1 << 16 };

static uint8_t memory[2 * kHalf];
static const union ibv_gid kPeer = {{0xFD, [15] = 2}};
static struct ibv_context* verbs;
static struct mrc_context* context;
static struct ibv_pd* pd;
static struct ibv_mr* mr;
static struct mrc_cq* cq;
static struct mrc_qp* qp;

static void need(int holds) {
  if (holds) return;
  printf("failed: %s\n", mrc_ext_last_error());
  exit(1);
}

static void register_memory(void) {
  need(mr == NULL || ibv_dereg_mr(mr) == 0);
  mr = ibv_reg_mr(pd, memory, sizeof memory, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
  need(mr != NULL);
  printf("%lu %u", (unsigned long)memory, mr->rkey);
}

static void create_qp(void) {
  need(qp == NULL || mrc_destroy_qp(qp) == 0);
  struct mrc_qp_init_attr init = {
      .send_cq = cq, .recv_cq = cq, .cap = {16, 16, 1, 1, 0}, .sq_sig_all = 1, .pd = pd};
  uint32_t qpn = 0;
  qp = mrc_create_qp(context, &init);
  need(qp != NULL && mrc_get_qpn(qp, &qpn) == 0);
  printf("%u", qpn);
}

static void connect_qp(uint32_t qpn, uint32_t psn) {
  struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT,
                             .path_mtu = IBV_MTU_256,
                             .rq_psn = psn,
                             .sq_psn = psn,
                             .dest_qp_num = qpn,
                             .timeout = 20,
                             .ah_attr = {.grh.dgid = kPeer, .is_global = 1}};
  struct mrc_qp_attr own = {.wimm = {2, 2}, .mpr = {1, 1}};
  need(mrc_modify_qp(qp, &attr, IBV_QP_STATE, NULL, 0) == 0);
  attr.qp_state = IBV_QPS_RTR;
  need(mrc_modify_qp(qp, &attr,
                     IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
                     &own, MRC_QP_MPR_DEST | MRC_QP_MAX_WIMM_DEST) == 0);
  attr.qp_state = IBV_QPS_RTS;
  need(mrc_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT, &own, MRC_QP_MPR) ==
       0);
}

static void post_write(uint64_t id, uint32_t length) {
  struct ibv_sge piece = {(uintptr_t)memory + kHalf, length, mr->lkey};
  struct ibv_send_wr write = {.wr_id = id,
                              .sg_list = &piece,
                              .num_sge = 1,
                              .opcode = IBV_WR_RDMA_WRITE,
                              .wr.rdma = {0x1000, 0x77}};
  struct ibv_send_wr* refused = NULL;
  need(mrc_post_send(qp, &write, &refused) == 0);
}

static void probe(uint32_t plane) {
  struct mrc_ext_probe_result result;
  need(mrc_ext_probe_plane(verbs, &kPeer, plane, 0, 20000, &result) == 0);
  printf(result.round_trip_ns > 0 ? "answered" : "unanswered");
}

static void obey(const char* verb, unsigned long first, unsigned long second) {
  struct ibv_recv_wr receive = {.wr_id = first};
  struct ibv_recv_wr* refused = NULL;
  struct ibv_wc done;
  if (strcmp(verb, "connect") == 0) connect_qp(first, second);
  if (strcmp(verb, "write") == 0) post_write(first, second);
  if (strcmp(verb, "receive") == 0) need(mrc_post_recv(qp, &receive, &refused) == 0);
  if (strcmp(verb, "probe") == 0) probe(first);
  if (strcmp(verb, "register") == 0) register_memory();
  if (strcmp(verb, "recreate") == 0) create_qp();
  if (strcmp(verb, "poll") == 0 && mrc_poll_cq(cq, 1, &done) == 1)
    printf("%lu %d %u", done.wr_id, done.status, be32toh(done.imm_data));
  for (unsigned long i = 0; strcmp(verb, "dump") == 0 && i < second; ++i)
    printf("%02x", memory[first + i]);
  putchar('\n');
}

int main(void) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (int i = 0; i < kHalf; ++i) memory[kHalf + i] = i % 251;
  int count = 0;
  struct ibv_device** list = ibv_get_device_list(&count);
  verbs = ibv_open_device(list[count - 1]);
  context = mrc_create_context(verbs, NULL);
  pd = ibv_alloc_pd(verbs);
  cq = mrc_create_cq(context, 64, NULL, NULL, 0);
  for (char line[80]; fgets(line, sizeof line, stdin) != NULL;) {
    char* rest = line + strcspn(line, " \n");
    *rest++ = 0;
    const unsigned long first = strtoul(rest, &rest, 10);
    obey(line, first, strtoul(rest, NULL, 10));
  }
  return 0;
}
