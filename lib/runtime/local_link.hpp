// This process's claim on one end of the default device's link. The link joins two processes of one
// host, through shared memory, and its two ends are called node 0 and node 1. The claim is a lock
// on a file that only the user can reach, so the claim ends with the process, however the process
// ends.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "base/non_movable.hpp"
#include "base/unique_fd.hpp"
#include "engine/doorbell.hpp"

namespace mrc::runtime {

class LocalLink : NonMovable {
 public:
  // Claims the first free end of the link called `name`, or only the end `wanted` if that has a
  // value. Throws EBUSY if no such end is free.
  LocalLink(const std::string& name, std::optional<unsigned> wanted);
  ~LocalLink();

  unsigned node() const { return node_; }
  // The identity is the same for both nodes, and differs from that of any other link on any host.
  const std::string& identity() const { return identity_; }
  // Returns the path of the link's lock file. The link has a memif (DPDK's shared-memory port) for
  // each plane, whose socket has this path plus a suffix.
  const std::string& path() const { return path_; }

  // A doorbell is a futex on which the thread of an end's first engine sleeps. Both doorbells are
  // in the lock file's shared page, so a sender can wake the other process.
  engine::Doorbell& own_doorbell() { return (*doorbells_)[node_]; }
  engine::Doorbell& peer_doorbell() { return (*doorbells_)[1 - node_]; }
  // Returns whether another process has claimed the other end.
  bool peer_present() const;

  // Gives up this end, and removes the link's files unless the peer still uses them. In a
  // forked child this does nothing, because the claim stays with the parent.
  void leave() noexcept;

 private:
  using Doorbells = std::array<engine::Doorbell, 2>;

  std::string directory_;
  std::string path_;
  std::string identity_;
  UniqueFd file_;
  unsigned node_;
  std::unique_ptr<Doorbells, void (*)(Doorbells*)> doorbells_;
};

}  // namespace mrc::runtime
