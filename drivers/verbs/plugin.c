/*
 * The libibverbs provider plug-in for mrc0. libibverbs loads the plug-in into every verbs program
 * of a host, so it depends only on the C library, and loads libmrc only when a device is named
 * mrc0.
 */
#include <dlfcn.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <stdio.h>
#include <string.h>

#include "api/verbs/private_abi.h"

/* The build defines this as verbs_register_driver_N, for the private ABI N of libibverbs. */
void MRC_REGISTER_DRIVER(const struct verbs_driver* driver);

static bool claims(struct verbs_found_device* found);

/*
 * libibverbs first asks the drivers that match by id, so this table lets the plug-in claim a
 * Soft-RoCE device named mrc0.
 */
static const struct verbs_match matches[] = {
    {.driver_id = RDMA_DRIVER_RXE, .kind = VERBS_MATCH_BY_DRIVER_ID}, {.kind = 0}};

static struct verbs_driver driver = {
    .name = "mrc", .most_kernel_abi = UINT32_MAX, .matches = matches, .claims = claims};

static bool claims(struct verbs_found_device* found) {
  if (strncmp(found->name, MRC_DEVICE_NAME, sizeof found->name) != 0) return false;
  void* library = dlopen("libmrc.so.0", RTLD_NOW);
  mrc_provider_entry* entry =
      library != NULL ? (mrc_provider_entry*)dlsym(library, "mrc_provider_complete") : NULL;
  if (entry != NULL) return entry(&driver, found);
  fprintf(stderr, "mrc: the provider cannot load libmrc: %s; install it again\n", dlerror());
  return false;
}

__attribute__((constructor)) static void register_driver(void) { MRC_REGISTER_DRIVER(&driver); }
