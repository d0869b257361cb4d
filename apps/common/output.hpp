// Checked output for the tools. stdio buffers what is printed and ignores a failed write at exit,
// so without these checks a tool would report success after losing its output to a full disk. Each
// function throws an Error with EIO if a write fails.
#pragma once

#include <filesystem>
#include <string_view>

namespace mrc {

// Keeps the number of a closed stdout or stderr from going to a file or socket that is opened
// later, which would then receive the output. Writes to such a stream fail. Call this first.
void reserve_standard_descriptors();

// Flushes stdout, and throws if any write to it has failed so far. Call this before a tool exits,
// and after each report of a tool that runs until it is stopped.
void flush_output();

// Writes a file in place.
void write_output_file(const std::filesystem::path& path, std::string_view content);
// Replaces a file atomically, as replace_file() does. A device or a pipe, such as /dev/stdout, is
// written in place, because a rename would destroy it.
void replace_output_file(const std::filesystem::path& path, std::string_view content);

}  // namespace mrc
