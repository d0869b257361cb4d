// Deals the ranges of QP numbers to processes. Their pids are kept in a file, so that a restarted
// server saves each range for the process whose QPs have it, even if that process is stopped.
#pragma once

#include <array>
#include <filesystem>
#include <optional>

#include "base/unique_fd.hpp"
#include "link/sharing.hpp"

namespace mrc::serve {

class Ranges : NonMovable {
 public:
  // The file is also the lock that keeps a second server away. Throws EBUSY if one has it.
  explicit Ranges(const std::filesystem::path& file);

  // Returns `wanted` or, without that, any free range. Throws EBUSY if that is not to be had.
  unsigned take(pid_t process, std::optional<unsigned> wanted);
  void give_back(unsigned range);
  // Returns whether any process has a range, or may come back for one.
  bool any_in_use() const;

 private:
  bool is_free(unsigned range) const;
  void store(unsigned range, pid_t process);

  UniqueFd file_;
  std::array<pid_t, transport::Sharing::kRanges> owners_{};
  std::array<bool, transport::Sharing::kRanges> is_attached_{};
  // The ranges are dealt in turn, so that a dead process's packets are long gone at the next use.
  unsigned last_dealt_ = 0;
};

}  // namespace mrc::serve
