/*
 * The structures that libibverbs shares with its providers (its plug-ins for kinds of device), as
 * far as libmrc uses them. Each structure's comment gives rdma-core's name for it in parentheses.
 * rdma-core installs no header for them and does not keep them stable, so provider_layout.cpp
 * checks the layouts before the provider relies on them. The names are this project's own, and a
 * field that libmrc never uses is declared only to keep the later fields at their offsets.
 */
#ifndef MRC_VERBS_PRIVATE_ABI_H
#define MRC_VERBS_PRIVATE_ABI_H

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <sys/types.h>

#define MRC_DEVICE_NAME "mrc0"

/* A kernel device that libibverbs has found (verbs_sysfs_dev). Only its start is declared. */
struct verbs_found_device {
  void* links[2]; /* These pointers chain the structure into a list. */
  void* provider_data;
  const void* match;
  unsigned cached; /* These flags say which attributes libibverbs has already read. */
  char uverbs_name[IBV_SYSFS_NAME_MAX];
  dev_t uverbs_node;
  char name[IBV_SYSFS_NAME_MAX];
  char directory[IBV_SYSFS_PATH_MAX]; /* libibverbs reads GIDs and P_Keys from here. */
};

struct verbs_driver;

/* A provider's object for a device that the provider has claimed (verbs_device). */
struct verbs_driver_device {
  struct ibv_device device;
  const struct verbs_driver* driver;
  int references;
  void* links[2];
  struct verbs_found_device* found;
  uint64_t core_support; /* These are IB_UVERBS_CORE_SUPPORT_* flags. */
};

enum { VERBS_MATCH_BY_DRIVER_ID = 3 };

/* An entry in the table of kernel devices that a provider serves (verbs_match_ent). */
struct verbs_match {
  void* driver_data;
  uint64_t driver_id;
  uint16_t vendor;
  uint16_t device;
  uint8_t kind; /* This is VERBS_MATCH_BY_DRIVER_ID, or 0 to end the table. */
};

/* The description that a provider registers with libibverbs (verbs_device_ops). */
struct verbs_driver {
  const char* name;
  uint32_t least_kernel_abi;
  uint32_t most_kernel_abi;
  const struct verbs_match* matches;
  const void* static_providers;
  bool (*claims)(struct verbs_found_device* found);
  struct verbs_context* (*open)(struct ibv_device* device, int command_fd, void* private_data);
  struct verbs_context* (*import)(struct ibv_device* device, int command_fd);
  struct verbs_driver_device* (*make_device)(struct verbs_found_device* found);
  void (*free_device)(struct verbs_driver_device* device);
};

/*
 * The type of libmrc's mrc_provider_complete, which the plug-in in drivers/verbs calls when
 * libibverbs finds mrc0. The function fills in `driver`. If the layouts of the loaded libibverbs
 * differ from those above, the function logs the difference and returns false.
 */
typedef bool mrc_provider_entry(struct verbs_driver* driver, struct verbs_found_device* found);

#endif
