// The state on disk.
#pragma once

#include <filesystem>

#include "base/unique_fd.hpp"
#include "control/model/state.hpp"

namespace mrc::control {

// Without a file there is nothing set. Throws EPERM if it may not be read, and EIO if it is damaged
// or from a later release.
State load_state(const std::filesystem::path& file);

// The right to write the file, which one process has at a time.
class StateWriter {
 public:
  explicit StateWriter(std::filesystem::path file);

  // Whatever happens meanwhile, the file then has the old state or the new.
  void store(const State& state) const;

 private:
  std::filesystem::path file_;
  UniqueFd directory_;
};

}  // namespace mrc::control
