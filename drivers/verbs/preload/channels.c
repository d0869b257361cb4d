/*
 * Passes the calls on an rdma_cm channel to libmrc. Any other descriptor costs a test of one bit,
 * which is safe in a signal handler.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "preload.h"

/* This is the kernel's default ceiling for descriptors. */
enum { MOST_DESCRIPTORS = 1 << 20 };

static _Atomic uint64_t channel_bits[MOST_DESCRIPTORS / 64];
/* A child of vfork shares the memory of this process, but not its descriptors. */
static pid_t owner;
static dev_t device_number;

DEFINE_NEXT(write)
DEFINE_NEXT(close)
DEFINE_NEXT(fstat)

static uint64_t bit_of(int fd) { return (uint64_t)1 << (fd % 64); }

static bool is_channel(int fd) {
  return fd >= 0 && fd < MOST_DESCRIPTORS && (channel_bits[fd / 64] & bit_of(fd)) != 0 &&
         getpid() == owner;
}

static void unmark(int fd) { channel_bits[fd / 64] &= ~bit_of(fd); }

static void take_ownership(void) { owner = getpid(); }

/* If the kernel has rdma_cm, librdmacm insists on the number of the kernel's device. */
static void prepare(void) {
  take_ownership();
  pthread_atfork(NULL, NULL, take_ownership);
  FILE* const file = fopen("/sys/class/misc/rdma_cm/dev", "re");
  if (file == NULL) return;
  unsigned major = 0;
  unsigned minor = 0;
  if (fscanf(file, "%u:%u", &major, &minor) == 2) device_number = makedev(major, minor);
  fclose(file);
}

int open_channel(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, prepare);
  if (library_calls() == NULL) return -1;
  const int fd = library_calls()->open_cm();
  if (fd >= MOST_DESCRIPTORS) {
    library_calls()->close_cm(fd);
    errno = EMFILE;
    return -1;
  }
  if (fd >= 0) channel_bits[fd / 64] |= bit_of(fd);
  return fd;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier) */
EXPORT ssize_t write(int fd, const void* bytes, size_t size) {
  if (is_channel(fd)) {
    const ssize_t result = library_calls()->write_cm(fd, bytes, size);
    if (result != MRC_NOT_A_CHANNEL) return result;
    unmark(fd);
  }
  return next_write()(fd, bytes, size);
}

/* When libmrc has forgotten the channel, it calls this again for the socket. */
EXPORT int close(int fd) {
  if (is_channel(fd)) {
    const int result = library_calls()->close_cm(fd);
    if (result != MRC_NOT_A_CHANNEL) return result;
    unmark(fd);
  }
  return next_close()(fd);
}

/* A channel is a socket, and librdmacm wants a character device. */
static int status_of(int fd, struct stat* status) {
  const int result = next_fstat()(fd, status);
  if (result == 0 && S_ISSOCK(status->st_mode) && is_channel(fd)) {
    status->st_mode = S_IFCHR | 0666;
    status->st_rdev = device_number;
  }
  return result;
}

EXPORT int fstat(int fd, struct stat* status) { return status_of(fd, status); }
EXPORT int fstat64(int fd, struct stat64* status) { return status_of(fd, (struct stat*)status); }

/* Programs that were built with a C library before 2.33 call these two. */
EXPORT int __fxstat(int version, int fd, struct stat* status) {
  (void)version;
  return status_of(fd, status);
}
EXPORT int __fxstat64(int version, int fd, struct stat* status) __attribute__((alias("__fxstat")));
/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier) */
