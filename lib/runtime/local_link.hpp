// This process's claim on one end of the default device's link. The link joins two processes of one
// host, nodes 0 and 1, through shared memory. The claim is a lock on a file that only the user can
// reach, so it ends with the process, however the process ends.
#pragma once

#include <array>
#include <memory>
#include <string>

#include "base/non_movable.hpp"
#include "base/unique_fd.hpp"
#include "engine/doorbell.hpp"

namespace mrc::runtime {

class LocalLink : NonMovable {
 public:
  // Throws EBUSY if both nodes are taken.
  explicit LocalLink(const std::string& name);
  ~LocalLink();

  unsigned node() const { return node_; }
  // The identity is the same for both nodes, and differs from that of any other link on any host.
  const std::string& identity() const { return identity_; }
  // The planes' sockets lie at this path plus a suffix.
  const std::string& path() const { return path_; }

  engine::Doorbell& own_doorbell() { return (*doorbells_)[node_]; }
  engine::Doorbell& peer_doorbell() { return (*doorbells_)[1 - node_]; }
  bool peer_present() const;

  // Gives up the node, and removes the link's files unless the peer still uses them.
  void leave() noexcept;
  // A forked child calls this to close the file, because the child never held the node.
  void abandon() { file_ = UniqueFd(); }

 private:
  using Doorbells = std::array<engine::Doorbell, 2>;

  std::string directory_;
  std::string path_;
  std::string identity_;
  UniqueFd file_;
  unsigned node_ = 0;
  std::unique_ptr<Doorbells, void (*)(Doorbells*)> doorbells_;
};

}  // namespace mrc::runtime
