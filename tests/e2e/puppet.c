/* One QP, worked by lines on the standard input. Each is answered by a line.
 *   connect QPN PSN      to fd00::2, with a path MTU of 256; an MRC QP has MPR 1 and two immediates
 *   write ID LENGTH      of the memory's second half, to address 0x1000 with the key 0x77
 *   send ID LENGTH       of the memory's second half
 *   read ID LENGTH       from that address, to the start of the memory
 *   add ID VALUE         to the word at that address, with the result at the start of the memory
 *   receive ID LENGTH    at the start of the memory
 *   poll                 a completion's id, status and immediate, if there is one
 *   probe PLANE          "answered", or after 20 s "unanswered"
 *   dump OFFSET LENGTH   in hex
 *   register             anew, which makes the key stale
 *   recreate PLAIN       the QP, which makes its number stale; 1 asks for ibv_create_qp */
#include <mrc_ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  kHalf = 1 << 16,
  kRemote = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC,
};

static _Alignas(8) uint8_t memory[2 * kHalf];
static const union ibv_gid kPeer = {{0xFD, [15] = 2}};
static struct ibv_context* verbs;
static struct mrc_context* context;
static struct ibv_pd* pd;
static struct ibv_mr* mr;
static struct mrc_cq* cq;
static struct mrc_qp* qp;
// The plain QP, if there is one, takes the place of `qp`.
static struct ibv_cq* plain_cq;
static struct ibv_qp* plain;

static void need(int holds) {
  if (holds) return;
  printf("failed: %s\n", mrc_ext_last_error());
  exit(1);
}

static void register_memory(void) {
  need(mr == NULL || ibv_dereg_mr(mr) == 0);
  mr = ibv_reg_mr(pd, memory, sizeof memory, IBV_ACCESS_LOCAL_WRITE | kRemote);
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

static void create_plain_qp(void) {
  plain_cq = ibv_create_cq(verbs, 64, NULL, NULL, 0);
  struct ibv_qp_init_attr init = {NULL, plain_cq, plain_cq, NULL, {16, 16, 1, 1, 0}, IBV_QPT_RC, 1};
  plain = ibv_create_qp(pd, &init);
  need(plain != NULL);
  printf("%u", plain->qp_num);
}

static void modify(struct ibv_qp_attr* attr, int mask, int mrc_mask) {
  struct mrc_qp_attr own = {.wimm = {2, 2}, .mpr = {1, 1}};
  need((plain != NULL ? ibv_modify_qp(plain, attr, IBV_QP_STATE | mask)
                      : mrc_modify_qp(qp, attr, IBV_QP_STATE | mask, &own, mrc_mask)) == 0);
}

static void connect_qp(uint32_t qpn, uint32_t psn) {
  struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT,
                             .path_mtu = IBV_MTU_256,
                             .rq_psn = psn,
                             .sq_psn = psn,
                             .dest_qp_num = qpn,
                             .qp_access_flags = kRemote,
                             .max_rd_atomic = 4,
                             .max_dest_rd_atomic = 4,
                             .min_rnr_timer = 12,
                             .timeout = 20,
                             .ah_attr = {.grh.dgid = kPeer, .is_global = 1}};
  modify(&attr, IBV_QP_ACCESS_FLAGS | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_MAX_DEST_RD_ATOMIC, 0);
  attr.qp_state = IBV_QPS_RTR;
  modify(&attr,
         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MIN_RNR_TIMER,
         MRC_QP_MPR_DEST | MRC_QP_MAX_WIMM_DEST);
  attr.qp_state = IBV_QPS_RTS;
  modify(&attr, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT, MRC_QP_MPR);
}

// `amount` is the request's length, or the value that an atomic adds.
static void post(enum ibv_wr_opcode opcode, uint64_t id, uint64_t amount) {
  const int is_atomic = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
  struct ibv_sge piece = {(uintptr_t)memory + (opcode < IBV_WR_RDMA_READ ? kHalf : 0),
                          is_atomic ? 8 : amount, mr->lkey};
  struct ibv_send_wr request = {
      .wr_id = id, .sg_list = &piece, .num_sge = 1, .opcode = opcode, .wr.rdma = {0x1000, 0x77}};
  if (is_atomic) {
    request.wr.atomic.compare_add = amount;
    request.wr.atomic.rkey = 0x77;
  }
  struct ibv_send_wr* refused = NULL;
  need((plain != NULL ? ibv_post_send(plain, &request, &refused)
                      : mrc_post_send(qp, &request, &refused)) == 0);
}

static void post_receive(uint64_t id, uint32_t length) {
  struct ibv_sge piece = {(uintptr_t)memory, length, mr->lkey};
  struct ibv_recv_wr request = {.wr_id = id, .sg_list = &piece, .num_sge = 1};
  struct ibv_recv_wr* refused = NULL;
  need((plain != NULL ? ibv_post_recv(plain, &request, &refused)
                      : mrc_post_recv(qp, &request, &refused)) == 0);
}

static void print_completion(void) {
  struct ibv_wc done;
  if ((plain != NULL ? ibv_poll_cq(plain_cq, 1, &done) : mrc_poll_cq(cq, 1, &done)) == 1)
    printf("%lu %d %u", done.wr_id, done.status, be32toh(done.imm_data));
}

static void probe(uint32_t plane) {
  struct mrc_ext_probe_result result;
  need(mrc_ext_probe_plane(verbs, &kPeer, plane, 0, 20000, &result) == 0);
  printf(result.round_trip_ns > 0 ? "answered" : "unanswered");
}

static void obey(const char* verb, unsigned long first, unsigned long second) {
  if (strcmp(verb, "connect") == 0) connect_qp(first, second);
  if (strcmp(verb, "write") == 0) post(IBV_WR_RDMA_WRITE, first, second);
  if (strcmp(verb, "send") == 0) post(IBV_WR_SEND, first, second);
  if (strcmp(verb, "read") == 0) post(IBV_WR_RDMA_READ, first, second);
  if (strcmp(verb, "add") == 0) post(IBV_WR_ATOMIC_FETCH_AND_ADD, first, second);
  if (strcmp(verb, "receive") == 0) post_receive(first, second);
  if (strcmp(verb, "probe") == 0) probe(first);
  if (strcmp(verb, "register") == 0) register_memory();
  if (strcmp(verb, "recreate") == 0) (first == 1 ? create_plain_qp : create_qp)();
  if (strcmp(verb, "poll") == 0) print_completion();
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
