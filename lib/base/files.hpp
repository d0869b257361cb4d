// File system helpers for the files that processes on one host share, and for reading sysfs.
// open_file(), names_in(), contents_of() and first_line_of() return an empty result on failure. The
// other functions throw an Error.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/unique_fd.hpp"

namespace mrc {

// Returns a directory that only this user can enter, and creates it if necessary. The directory is
// /dev/shm/mrc-UID, which lasts until the host restarts, or /tmp/mrc-UID if /dev/shm is not
// writable.
std::filesystem::path private_directory();

// Acts like open(), but never blocks, and the descriptor is closed on exec and on fork.
UniqueFd open_file(const std::filesystem::path& path, int flags, mode_t mode = 0);

// Takes an advisory lock (flock) on a directory, so that processes take turns to create or remove
// files in the directory. Closing the returned descriptor releases the lock. Throws if another
// process holds the lock for five seconds.
UniqueFd lock_directory(const std::filesystem::path& path);

// Writes a file atomically: a reader sees the old content or the new, never a part. The content is
// not synced to disk. Missing parent directories are created.
void replace_file(const std::filesystem::path& path, std::string_view content);

// Returns the sorted names of a directory's entries, or no names if the directory cannot be read.
std::vector<std::string> names_in(const std::filesystem::path& directory);

// Returns a file's content, or nothing with errno set. Reading stops soon after `limit` bytes, so a
// result above that size is incomplete.
std::optional<std::string> contents_of(const std::filesystem::path& path, size_t limit = 1 << 20);

// Returns a file's first line without the newline, or nothing if the file is empty or cannot be
// read.
std::optional<std::string> first_line_of(const std::filesystem::path& path);

// Returns a string that differs from host to host and from boot to boot.
inline std::string boot_id() {
  return first_line_of("/proc/sys/kernel/random/boot_id").value_or("");
}

}  // namespace mrc
