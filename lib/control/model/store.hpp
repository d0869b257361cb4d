// Reads and writes the file that holds a device's State: the profiles, disabled ports and denials
// that controllers have set. A write replaces the file atomically, so readers need no lock.
#pragma once

#include <filesystem>

#include "base/unique_fd.hpp"
#include "control/model/state.hpp"

namespace mrc::control {

// Returns an empty state if the file does not exist. Throws EPERM if the caller lacks permission to
// read the file, or if the file's directory is world-writable, since any user could then have
// replaced the file. Throws EIO if the file is damaged or from a later release.
State load_state(const std::filesystem::path& file);

// Holds the lock on the state file's directory, so that only one process writes at a time.
// Construct the writer before loading the state that is to be changed, or another process's change
// may be lost.
class StateWriter {
 public:
  // Creates the directory if necessary. Throws if another writer keeps the lock for five seconds.
  explicit StateWriter(std::filesystem::path file);

  // Even after a crash, the file holds either the old state or the new state.
  void store(const State& state) const;

 private:
  std::filesystem::path file_;
  UniqueFd directory_;
};

}  // namespace mrc::control
