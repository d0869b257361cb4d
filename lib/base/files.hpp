#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/unique_fd.hpp"

namespace mrc {

// A directory that only this user can enter, and that lasts until the host restarts.
std::filesystem::path private_directory();

// Held while files are made or removed there. It waits a few seconds for another holder.
UniqueFd lock_directory(const std::filesystem::path& path);

// Makes the directories on the way. A reader sees the old content or the new, never a part.
void replace_file(const std::filesystem::path& path, std::string_view content);

// The names in a directory, sorted. None if it cannot be read.
std::vector<std::string> names_in(const std::filesystem::path& directory);

// Without its line end. Nothing if the file cannot be read.
std::optional<std::string> first_line_of(const std::filesystem::path& path);

}  // namespace mrc
