// This process's claim on one end of the default device's link, and its mapping of the link's table
// (see layout.hpp). The claim is a lock on a file that only the user can reach, so the claim ends
// with the process, however the process ends.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/non_movable.hpp"
#include "base/unique_fd.hpp"
#include "ports/ring/layout.hpp"

namespace mrc::ring {

class LocalLink : NonMovable {
 public:
  // Claims a free end of the link called `name`, searching from the end `first`, or only the end
  // `wanted` if that has a value. Throws EBUSY if no such end is free.
  LocalLink(const std::string& name, std::optional<unsigned> wanted, unsigned first = 0);
  ~LocalLink();

  unsigned end() const { return end_; }
  // The identity is the same for all ends, and differs from that of any other link on any host.
  const std::string& identity() const { return identity_; }
  Table& table() const { return *table_; }
  // Returns whether a living process has the end. That may be this process.
  bool is_taken(unsigned end) const;
  // Returns true in the first process that calls this, and in another once that one has ended.
  bool try_to_lead();

  // Removes the link's file, unless another process still needs it. The end stays claimed, because
  // other threads may read frames until the process has gone. In a forked child this does nothing.
  void leave() noexcept;

 private:
  std::string directory_;
  std::string path_;
  std::string identity_;
  UniqueFd file_;
  unsigned end_;
  std::unique_ptr<Table, void (*)(Table*)> table_;
};

}  // namespace mrc::ring
