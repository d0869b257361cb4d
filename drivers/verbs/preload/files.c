/*
 * Shows mrc0 in /sys/class/infiniband and /dev/infiniband. A path to one of those two directories,
 * or to an entry of ours in it, is moved into the tree that `mrc run` has made. The tree has links
 * to the real devices, whose own paths are left alone.
 */
#include <alloca.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "preload.h"

/* A program may clear its environment, so the settings are copied at the start. */
static char root[256];
static bool has_rdma_cm;

__attribute__((constructor)) static void read_settings(void) {
  const char* const files = secure_getenv(MRC_RUN_FILES);
  if (files != NULL) snprintf(root, sizeof root, "%s", files);
  const char* const rdma_cm = secure_getenv(MRC_RUN_RDMA_CM);
  has_rdma_cm = rdma_cm != NULL && strcmp(rdma_cm, "1") == 0;
}

/* Returns what follows `start` and any slashes in `path`, or NULL if `path` lies elsewhere. */
static const char* within(const char* path, const char* start) {
  const size_t length = strlen(start);
  if (path == NULL || strncmp(path, start, length) != 0) return NULL;
  const char* const rest = path + length;
  return *rest == '\0' || *rest == '/' ? rest + strspn(rest, "/") : NULL;
}

static bool is_rdma_cm(const char* path) {
  return has_rdma_cm && within(within(path, MRC_DEVICE_NODES), "rdma_cm") != NULL;
}

static bool is_ours(const char* path) {
  const char* entry = within(path, MRC_SYSFS_DEVICES);
  if (entry == NULL) entry = within(path, MRC_DEVICE_NODES);
  if (entry == NULL || strnlen(path, PATH_MAX) == PATH_MAX) return false;
  /* The constructor of another library may come first. */
  if (root[0] == '\0') read_settings();
  return root[0] != '\0' && (*entry == '\0' || within(entry, "mrc0") != NULL || is_rdma_cm(path));
}

static const char* join_to_root(char* room, const char* path) {
  memcpy(stpcpy(room, root), path, strlen(path) + 1);
  return room;
}

#define MOVED(path) \
  (is_ours(path) ? join_to_root(alloca(sizeof root + strlen(path)), path) : (path))

/* The tree has the GID of the default link's first end. A verbs program is given its own. */
static bool is_own_gid(const char* path) {
  const char* const index = within(within(path, MRC_SYSFS_DEVICES), "mrc0/ports/1/gids");
  return index != NULL && *index >= '0' && *index <= '3' && index[1] == '\0' && is_ours(path) &&
         library_is_loaded() && library_calls() != NULL;
}

static bool takes_mode(int flags) {
  return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
}

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier) */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
#define REDIRECT(type, name, parameters, arguments) \
  type name parameters;                             \
  DEFINE_NEXT(name)                                 \
  EXPORT type name parameters {                     \
    path = MOVED(path);                             \
    return next_##name() arguments;                 \
  }

#define REDIRECT_OPEN(name, parameters, arguments)                    \
  DEFINE_NEXT(name)                                                   \
  EXPORT int name parameters {                                        \
    if (is_rdma_cm(path)) return open_channel();                      \
    if (is_own_gid(path)) return library_calls()->open_gid();         \
    va_list rest;                                                     \
    va_start(rest, flags);                                            \
    const mode_t mode = takes_mode(flags) ? va_arg(rest, mode_t) : 0; \
    va_end(rest);                                                     \
    path = MOVED(path);                                               \
    return next_##name() arguments;                                   \
  }

#define REDIRECT_FOPEN(name)                                                \
  DEFINE_NEXT(name)                                                         \
  EXPORT FILE* name(const char* path, const char* mode) {                   \
    if (is_own_gid(path)) return fdopen(library_calls()->open_gid(), mode); \
    path = MOVED(path);                                                     \
    return next_##name()(path, mode);                                       \
  }

/*
 * Programs that were built with a C library before 2.33 call these, which dlsym cannot find. They
 * must not call the public stat, because a sanitizer's stat calls them in turn.
 */
#define OLD_STAT(name, parameters, call) \
  EXPORT int name parameters {           \
    (void)version;                       \
    path = MOVED(path);                  \
    return call;                         \
  }

/* clang-format off */
REDIRECT_OPEN(open, (const char* path, int flags, ...), (path, flags, mode))
REDIRECT_OPEN(open64, (const char* path, int flags, ...), (path, flags, mode))
REDIRECT_OPEN(openat, (int at, const char* path, int flags, ...), (at, path, flags, mode))
REDIRECT_OPEN(openat64, (int at, const char* path, int flags, ...), (at, path, flags, mode))
/* _FORTIFY_SOURCE turns a call without a mode into one of these. */
EXPORT int __open_2(const char* path, int flags) { return open(path, flags, 0); }
EXPORT int __open64_2(const char* path, int flags) { return open64(path, flags, 0); }
EXPORT int __openat_2(int at, const char* path, int flags) { return openat(at, path, flags, 0); }
EXPORT int __openat64_2(int at, const char* path, int flags) { return openat64(at, path, flags, 0); }
REDIRECT_FOPEN(fopen)
REDIRECT_FOPEN(fopen64)

REDIRECT(DIR*, opendir, (const char* path), (path))
REDIRECT(int, scandir,
         (const char* path, struct dirent*** list, int (*keep)(const struct dirent*),
          int (*order)(const struct dirent**, const struct dirent**)),
         (path, list, keep, order))
REDIRECT(int, scandir64,
         (const char* path, struct dirent64*** list, int (*keep)(const struct dirent64*),
          int (*order)(const struct dirent64**, const struct dirent64**)),
         (path, list, keep, order))
REDIRECT(int, chdir, (const char* path), (path))

REDIRECT(int, stat, (const char* path, struct stat* status), (path, status))
REDIRECT(int, stat64, (const char* path, struct stat64* status), (path, status))
REDIRECT(int, lstat, (const char* path, struct stat* status), (path, status))
REDIRECT(int, lstat64, (const char* path, struct stat64* status), (path, status))
REDIRECT(int, fstatat, (int at, const char* path, struct stat* status, int flags),
         (at, path, status, flags))
REDIRECT(int, fstatat64, (int at, const char* path, struct stat64* status, int flags),
         (at, path, status, flags))
REDIRECT(int, statx, (int at, const char* path, int flags, unsigned mask, struct statx* status),
         (at, path, flags, mask, status))
OLD_STAT(__xstat, (int version, const char* path, struct stat* status), next_stat()(path, status))
OLD_STAT(__xstat64, (int version, const char* path, struct stat64* status), next_stat64()(path, status))
OLD_STAT(__lxstat, (int version, const char* path, struct stat* status), next_lstat()(path, status))
OLD_STAT(__lxstat64, (int version, const char* path, struct stat64* status), next_lstat64()(path, status))
OLD_STAT(__fxstatat, (int version, int at, const char* path, struct stat* status, int flags),
         next_fstatat()(at, path, status, flags))
OLD_STAT(__fxstatat64, (int version, int at, const char* path, struct stat64* status, int flags),
         next_fstatat64()(at, path, status, flags))

REDIRECT(int, access, (const char* path, int mode), (path, mode))
REDIRECT(int, eaccess, (const char* path, int mode), (path, mode))
REDIRECT(int, euidaccess, (const char* path, int mode), (path, mode))
REDIRECT(int, faccessat, (int at, const char* path, int mode, int flags), (at, path, mode, flags))

REDIRECT(ssize_t, readlink, (const char* path, char* text, size_t size), (path, text, size))
REDIRECT(ssize_t, readlinkat, (int at, const char* path, char* text, size_t size),
         (at, path, text, size))
REDIRECT(ssize_t, __readlink_chk, (const char* path, char* text, size_t size, size_t room),
         (path, text, size, room))
REDIRECT(char*, realpath, (const char* path, char* resolved), (path, resolved))
REDIRECT(char*, __realpath_chk, (const char* path, char* resolved, size_t room),
         (path, resolved, room))
REDIRECT(char*, canonicalize_file_name, (const char* path), (path))

/* `ls -l` asks for these. */
REDIRECT(ssize_t, getxattr, (const char* path, const char* name, void* value, size_t size),
         (path, name, value, size))
REDIRECT(ssize_t, lgetxattr, (const char* path, const char* name, void* value, size_t size),
         (path, name, value, size))
REDIRECT(ssize_t, listxattr, (const char* path, char* list, size_t size), (path, list, size))
REDIRECT(ssize_t, llistxattr, (const char* path, char* list, size_t size), (path, list, size))
/* clang-format on */
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
/* NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier) */
