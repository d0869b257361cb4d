/* What `mrc run`, the preload and libmrc must agree on. The preload is in C. */
#pragma once

#include <stddef.h> /* NOLINT(modernize-deprecated-headers) */
#include <sys/types.h>

/* This variable names a directory whose sys/ and dev/ hold the files of mrc0. */
#define MRC_RUN_FILES "MRC_RUN_FILES"
/* If this variable is 1, librdmacm reaches libmrc in place of the kernel. */
#define MRC_RUN_RDMA_CM "MRC_RUN_RDMA_CM"
/*
 * This variable names a file that ends in the pid of the program. The program and its descendants
 * write one of the two letters below when they first do that much with mrc0, and remove the file
 * once they connect.
 */
#define MRC_RUN_RECORD "MRC_RUN_RECORD"
enum { MRC_RECORD_QUERIED = 'q', MRC_RECORD_PREPARED = 'p' };

#define MRC_SYSFS_DEVICES "/sys/class/infiniband"
#define MRC_DEVICE_NODES "/dev/infiniband"

/* The descriptor is not, or is no longer, an rdma_cm channel. */
enum { MRC_NOT_A_CHANNEL = -2 };

/* libmrc exports one of these as mrc_preload_calls. Each function returns as its namesake does. */
struct mrc_preload_calls {
  int (*open_cm)(void); /* NOLINT(modernize-redundant-void-arg) */
  ssize_t (*write_cm)(int fd, const void* command, size_t size);
  int (*close_cm)(int fd);
  /* Opens a file with the text of this process's GID. */
  int (*open_gid)(void); /* NOLINT(modernize-redundant-void-arg) */
};
