// Reads and writes the file that holds a device's controller state. A write replaces the file
// atomically, so readers need no lock.
#pragma once

#include <filesystem>

#include "base/unique_fd.hpp"
#include "control/model/state.hpp"

namespace mrc::control {

// Returns an empty state if the file does not exist. Throws EPERM if the file may not be read, and
// EIO if it is damaged or from a later release.
State load_state(const std::filesystem::path& file);

// Holds the lock on the state file's directory, so that only one process writes at a time.
class StateWriter {
 public:
  explicit StateWriter(std::filesystem::path file);

  // Even after a crash, the file holds either the old state or the new state.
  void store(const State& state) const;

 private:
  std::filesystem::path file_;
  UniqueFd directory_;
};

}  // namespace mrc::control
