/*
 * Says so when the program that `mrc run` started ends without having used mrc0. MPI, UCX and NCCL
 * fall back to TCP in silence, and the job then passes all the same.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload.h"

/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __cxa_thread_atexit_impl(void (*function)(void*), void* argument, void* library);
extern void* __dso_handle;
/* NOLINTEND(bugprone-reserved-identifier) */

static char record[PATH_MAX];
static pid_t program;

DEFINE_NEXT(_exit)

/* This may run in a signal handler, by way of _exit(). */
__attribute__((destructor)) static void report(void) {
  if (getpid() != program) return;
  const int fd = open(record, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return;
  char letters[2] = {0};
  const bool was_read = read(fd, letters, sizeof letters) >= 0;
  close(fd);
  if (unlink(record) != 0 || !was_read) return;
  const bool prepared = memchr(letters, MRC_RECORD_PREPARED, sizeof letters) != NULL;
  if (!prepared && memchr(letters, MRC_RECORD_QUERIED, sizeof letters) != NULL) return;

  const char* const line = prepared
                               ? "mrc: the program opened mrc0, but ended without having used it\n"
                               : "mrc: the program ended without having used mrc0\n";
  /* A closed pipe must not change the program's exit status. */
  signal(SIGPIPE, SIG_IGN);
  const ssize_t written = write(STDERR_FILENO, line, strlen(line));
  (void)written;
}

static void report_early(void* nothing) {
  (void)nothing;
  report();
}

/* Many programs close stderr in an exit handler, and a thread's destructors run before those. */
__attribute__((constructor)) static void watch_program(void) {
  const char* const path = secure_getenv(MRC_RUN_RECORD);
  const char* const suffix = path != NULL ? strrchr(path, '.') : NULL;
  if (suffix == NULL || strtol(suffix + 1, NULL, 10) != getpid()) return;
  snprintf(record, sizeof record, "%s", path);
  program = getpid();
  if (gettid() == program) __cxa_thread_atexit_impl(report_early, NULL, &__dso_handle);
}

/* Shells end by this call. */
EXPORT void _exit(int status) { /* NOLINT(bugprone-reserved-identifier) */
  report();
  next__exit()(status);
  __builtin_unreachable();
}
