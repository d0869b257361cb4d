#pragma once

#include <array>
#include <memory>
#include <string>

#include "base/non_movable.hpp"
#include "base/unique_fd.hpp"
#include "engine/doorbell.hpp"

namespace mrc::runtime {

// This process's claim on one of the two nodes of a link within this host. The claim is a lock on
// a file that only its user can reach, so it ends with the process, however that ends.
class LocalLink : NonMovable {
 public:
  // Throws EBUSY if both nodes are taken.
  explicit LocalLink(const std::string& name);
  ~LocalLink();

  unsigned node() const { return node_; }
  // The same for both nodes, and for no other link on any host.
  const std::string& identity() const { return identity_; }
  // The planes' sockets lie at this path plus a suffix.
  const std::string& path() const { return path_; }

  engine::Doorbell& own_doorbell() { return (*doorbells_)[node_]; }
  engine::Doorbell& peer_doorbell() { return (*doorbells_)[1 - node_]; }
  bool peer_present() const;

  // Gives up the node, and removes the link's files unless the peer still uses them.
  void leave() noexcept;
  // In a forked child, which never held the node.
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
