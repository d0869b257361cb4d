/* Programs that fork, exec, cancel threads, exit and run out of descriptors while they use mrc0.
 *   lifecycle SCENARIO [ARGUMENT]
 * tests/e2e/test_lifecycle.py runs them. Most need `lifecycle serve` in the same directory. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <mrc_ctl.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "endpoint.h"

enum { kLongestRunSeconds = 60 };

static const struct sockaddr_un kServer = {AF_UNIX, "server.socket"};
static const char* argument = "";
static struct endpoint end;

static int argument_is(const char* word) { return strcmp(argument, word) == 0; }

static void await_line(void) { NEED(getchar() == '\n'); }

static void await_success(pid_t child) {
  int status = -1;
  NEED(waitpid(child, &status, 0) == child && status == 0);
}

/* The socket comes first, so that a lack of descriptors strikes the library and not this program.
 * Cancellation is disabled around this program's own cancellation points. */
static void connect_to_server(void) {
  const int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  end = open_endpoint();
  int before = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
  NEED(connect(server, (const struct sockaddr*)&kServer, sizeof kServer) == 0);
  pthread_setcancelstate(before, NULL);
  connect_endpoint(&end, server);
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
  close(server);
  pthread_setcancelstate(before, NULL);
}

static void serve(void) {
  unlink(kServer.sun_path);
  const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  NEED(bind(listener, (const struct sockaddr*)&kServer, sizeof kServer) == 0);
  NEED(listen(listener, 1) == 0);
  /* With "late", the client opens its device first. */
  if (!argument_is("late")) end = open_endpoint();
  puts("listening");
  for (;;) {
    const int client = accept(listener, NULL, NULL);
    if (end.verbs == NULL) end = open_endpoint();
    connect_endpoint(&end, client);
    close(client);
  }
}

static void write_to_server(void) {
  connect_to_server();
  write_and_sleep(&end);
}

static void write_to_itself(void) {
  end = open_endpoint();
  connect_endpoint(&end, -1);
  write_and_sleep(&end);
  puts("written");
  if (argument_is("stay")) await_line();
}

/* The child lives until the input ends. posix_spawn runs no fork handlers. */
static void leave_child(void) {
  write_to_server();
  pid_t child = 0;
  char* command[] = {"sh", "-c", "echo child $$; read line", NULL};
  if (argument_is("exec")) {
    NEED(posix_spawnp(&child, command[0], NULL, NULL, command, environ) == 0);
  } else if (fork() == 0) {
    printf("child %d\n", getpid());
    getchar();
    exit(0);
  }
}

/* With a request pending, the first cancellation point in any verb would end the thread. */
static void* use_verbs_while_cancelled(void* finished) {
  pthread_cancel(pthread_self());
  connect_to_server();
  NEED(ibv_create_cq(end.verbs, -1, NULL, NULL, 0) == NULL); /* This logs an error. */
  for (int turn = 0; turn < 3; ++turn) {
    post_write(&end);
    NEED(poll_for_status(&end) == IBV_WC_SUCCESS);
  }
  /* A failed request logs a warning, and notifies the channel, within the data path. */
  struct ibv_mr stale = *end.mr;
  struct endpoint faulty = end;
  faulty.mr = &stale;
  ++stale.lkey;
  NEED(ibv_req_notify_cq(end.cq, 0) == 0);
  post_write(&faulty);
  NEED(poll_for_status(&end) == IBV_WC_LOC_PROT_ERR);
  close_endpoint(&end);
  *(int*)finished = 1;
  pthread_testcancel();
  return NULL;
}

static void* await_cq_event(void* context) {
  struct ibv_cq* cq = NULL;
  ibv_get_cq_event(end.channel, &cq, &context);
  return NULL;
}

static void* await_async_event(void* unused) {
  struct ibv_async_event event;
  ibv_get_async_event(end.verbs, &event);
  return unused;
}

static void await_cancellation(pthread_t thread) {
  void* result = NULL;
  NEED(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
}

static void cancel(void) {
  pthread_t thread;
  int finished = 0;
  NEED(pthread_create(&thread, NULL, use_verbs_while_cancelled, &finished) == 0);
  await_cancellation(thread);
  NEED(finished);

  write_to_server();
  for (int turn = 0; turn < 2; ++turn) {
    NEED(pthread_create(&thread, NULL, turn == 0 ? await_cq_event : await_async_event, NULL) == 0);
    usleep(
        20000); /* The thread most likely blocks by now. If not, it is cancelled on its way in. */
    pthread_cancel(thread);
    await_cancellation(thread);
  }
  write_and_sleep(&end);
}

/* With a limit of 3, even a descriptor that is closed cannot be opened again. */
static void lack_descriptors(void) {
  write_to_server();
  struct rlimit limit;
  NEED(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  NEED(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}) == 0);
  NEED(ibv_create_comp_channel(end.verbs) == NULL && errno == EMFILE);
  NEED(strstr(mrc_ext_last_error(), "ulimit -n") != NULL);
  puts("no descriptors");
  await_line();
  NEED(setrlimit(RLIMIT_NOFILE, &limit) == 0);
  write_to_server();
}

static void* outlive_main(void* unused) {
  await_line();
  write_and_sleep(&end);
  if (argument_is("close")) close_endpoint(&end);
  puts("the last thread ends");
  return unused;
}

static void say_goodbye(void) { puts("the exit handler runs"); }

static void exit_main_thread(void) {
  NEED(atexit(say_goodbye) == 0);
  write_to_server();
  pthread_t thread;
  NEED(pthread_create(&thread, NULL, outlive_main, NULL) == 0);
  puts("main ends");
  pthread_exit(NULL);
}

static void write_at_exit(void) {
  write_and_sleep(&end);
  puts("written at exit");
}

static void use_device_at_exit(void) {
  NEED(atexit(write_at_exit) == 0);
  void* library = dlopen(argument, RTLD_NOW);
  NEED(library != NULL);
  *(void (**)(void))dlsym(library, "at_destruction") = write_at_exit;
  write_to_server();
}

static void fork_after_gid(void) {
  end = open_endpoint();
  const union ibv_gid told = gid_of(&end);
  const pid_t child = fork();
  if (child != 0) return await_success(child);
  union ibv_gid gid;
  NEED(ibv_query_gid(end.verbs, 1, 0, &gid) == -1 && errno == EPERM);
  NEED(ibv_alloc_pd(end.verbs) == NULL && errno == EPERM);
  NEED(ibv_create_cq(end.verbs, 1, NULL, NULL, 0) == NULL && errno == EPERM);
  end = open_endpoint();
  gid = gid_of(&end);
  NEED(memcmp(&gid, &told, sizeof gid) != 0);
  connect_endpoint(&end, -1);
  write_and_sleep(&end);
}

/* The test frees the link's first end too before it lets the child go on. */
static void become_daemon(void) {
  end = open_endpoint();
  const union ibv_gid told = gid_of(&end);
  if (fork() != 0) _exit(0);
  await_line();
  connect_endpoint(&end, -1);
  const union ibv_gid gid = gid_of(&end);
  NEED(memcmp(&gid, &told, sizeof gid) == 0);
  write_and_sleep(&end);
  puts("the daemon has kept its GID");
}

/* Both processes go on with the context and the channel that they had before the fork. */
static void fork_before_gid(void) {
  end = open_endpoint();
  struct ibv_comp_channel* channel = ibv_create_comp_channel(end.verbs);
  const pid_t child = fork();
  struct ibv_mr* mr = ibv_reg_mr(end.pd, &end, 1, 0);
  NEED(mr != NULL);
  printf("rkey %u\n", mr->rkey);
  if (child != 0) {
    await_success(child);
    NEED(poll(&(struct pollfd){channel->fd, POLLIN, 0}, 1, 0) == 0);
    return;
  }
  struct ibv_cq* cq = ibv_create_cq(end.verbs, 1, NULL, channel, 0);
  struct ibv_qp_init_attr init = {
      .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
  struct ibv_qp* qp = ibv_create_qp(end.pd, &init);
  NEED(qp != NULL && ibv_req_notify_cq(cq, 0) == 0);
  /* A receive on a failed QP is flushed, which notifies the channel. */
  NEED(ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE) == 0);
  struct ibv_recv_wr* refused = NULL;
  NEED(ibv_post_recv(qp, &(struct ibv_recv_wr){0}, &refused) == 0);
  NEED(poll(&(struct pollfd){channel->fd, POLLIN, 0}, 1, -1) == 1);
}

static struct mrc_cq* create_ev_event_cq(void) {
  end = open_endpoint();
  struct mrc_cq* cq =
      mrc_ctl_create_ev_event_cq(mrc_create_context(end.verbs, NULL), 1, NULL, NULL, 0);
  NEED(cq != NULL);
  return cq;
}

static void fork_with_ev_event_cq(void) {
  struct mrc_cq* cq = create_ev_event_cq();
  const pid_t child = fork();
  if (child != 0) await_success(child);
  struct mrc_ctl_ev_event event;
  NEED(mrc_ctl_poll_ev_event(cq, 1, &event) == (child != 0 ? 0 : -EPERM));
  NEED(mrc_destroy_cq(cq) == 0);
}

static void refuse_destruction(void) {
  struct mrc_cq* cq = create_ev_event_cq();
  mrc_ack_cq_events(cq, UINT_MAX); /* The count wraps, so one event is now unacknowledged. */
  NEED(mrc_destroy_cq(cq) == EBUSY);
  struct mrc_ctl_ev_event event;
  NEED(mrc_ctl_poll_ev_event(cq, 1, &event) == 0);
  mrc_ack_cq_events(cq, 1);
  NEED(mrc_destroy_cq(cq) == 0);
}

static void limit_childs_run(void) { alarm(kLongestRunSeconds); }

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kScenarios[] = {
      {"serve", serve},
      {"write-to-server", write_to_server},
      {"write-to-itself", write_to_itself},
      {"leave-child", leave_child},
      {"cancel", cancel},
      {"lack-descriptors", lack_descriptors},
      {"exit-main-thread", exit_main_thread},
      {"use-device-at-exit", use_device_at_exit},
      {"fork-after-gid", fork_after_gid},
      {"fork-before-gid", fork_before_gid},
      {"become-daemon", become_daemon},
      {"fork-with-ev-event-cq", fork_with_ev_event_cq},
      {"refuse-destruction", refuse_destruction},
  };
  setvbuf(stdout, NULL, _IOLBF, 0);
  /* The test can kill only the process that it started, so each child has its own deadline. */
  pthread_atfork(NULL, NULL, limit_childs_run);
  if (argc > 2) argument = argv[2];
  for (size_t i = 0; argc > 1 && i < sizeof kScenarios / sizeof *kScenarios; ++i) {
    if (strcmp(argv[1], kScenarios[i].name) != 0) continue;
    kScenarios[i].run();
    return 0;
  }
  return 2;
}
