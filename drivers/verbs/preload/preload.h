/* What the parts of the preload share. */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>

#include "config/preload.h"

#define EXPORT __attribute__((visibility("default")))

/*
 * Defines next_NAME(), which returns the function that NAME would mean without the preload. The
 * search is done at the start, because it is not safe in a signal handler. The constructor of
 * another library may come even earlier.
 */
#define DEFINE_NEXT(name)                               \
  static __typeof__(&(name)) next_##name(void) {        \
    static _Atomic(void*) found;                        \
    if (found == NULL) found = dlsym(RTLD_NEXT, #name); \
    return (__typeof__(&(name)))(void*)found;           \
  }                                                     \
  __attribute__((constructor)) static void find_##name(void) { next_##name(); }

/* Loads libmrc if necessary, and returns a symbol of it. Returns NULL with errno set on failure. */
void* library_symbol(const char* name);
const struct mrc_preload_calls* library_calls(void);
/* Returns whether this preload has loaded libmrc. */
bool library_is_loaded(void);

/* Opens an rdma_cm channel, as open() would. */
int open_channel(void);
