/*
 * Loads libmrc at the program's first verb. By then the program has loaded its own libstdc++ and
 * libibverbs, which may be newer than the system's, and libmrc shares those.
 */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "preload.h"

#define LIBRARY "libmrc.so.0"

/* libmrc tells the stand-in, which depends on the preload, from libibverbs by this symbol. */
EXPORT const char mrc_is_preload = 1;

static _Atomic(void*) library;
static char own_path[PATH_MAX];

/* The loader may know the preload by a relative path, and the program may change its directory. */
__attribute__((constructor)) static void find_own_path(void) {
  Dl_info self;
  if (own_path[0] != '\0' || dladdr(own_path, &self) == 0) return;
  if (realpath(self.dli_fname, own_path) == NULL) own_path[0] = '\0';
}

/* A program that is linked with libmrc must not get a second copy, and so a second device. */
static void* load(void) {
  void* const present = dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD);
  if (present != NULL) return present;
  find_own_path();
  const char* const slash = strrchr(own_path, '/');
  char path[PATH_MAX + sizeof LIBRARY];
  snprintf(path, sizeof path, "%.*s" LIBRARY, slash != NULL ? (int)(slash + 1 - own_path) : 0,
           own_path);
  return dlopen(path, RTLD_NOW);
}

void* library_symbol(const char* name) {
  if (library == NULL) library = load();
  void* const found = library != NULL ? dlsym(library, name) : NULL;
  if (found != NULL) return found;
  fprintf(stderr, "mrc: cannot load libmrc: %s\n", dlerror());
  errno = ELIBACC;
  return NULL;
}

const struct mrc_preload_calls* library_calls(void) {
  static _Atomic(const struct mrc_preload_calls*) calls;
  if (calls == NULL) calls = library_symbol("mrc_preload_calls");
  return calls;
}

bool library_is_loaded(void) { return library != NULL; }
