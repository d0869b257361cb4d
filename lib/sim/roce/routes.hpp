// ECMP in a fabric of one plane. Each direction of a QP has a hash that picks one of the equal-cost
// paths, and keeps it for as long as routing knows of no failure on it.
#pragma once

#include <array>
#include <vector>

#include "fabric/fabric.hpp"

namespace mrc::sim::roce {

// The links from one host to another. A link's number is twice its cable's, plus 1 if it leads
// towards the hosts.
struct Route {
  uint32_t length = 0;
  std::array<uint32_t, 6> links{};

  bool operator==(const Route&) const = default;
};

class Routes {
 public:
  explicit Routes(const fabric::Topology& topology)
      : topology_(topology), withdrawn_(2 * topology.cables()), avoided_(withdrawn_.size()) {}

  // A QP's path in one direction.
  struct Choice {
    uint32_t from;
    uint32_t to;
    uint64_t hash;
    uint32_t route = 0;
    // The route was chosen when routing had changed this many times. It is 0 before the first time.
    uint64_t epoch = 0;
  };

  // Returns the number of the route that a packet takes now.
  uint32_t follow(Choice& choice) {
    if (choice.epoch != epoch_) choose(choice);
    return choice.route;
  }
  // A route never changes, so the packets in flight keep theirs.
  const Route& operator[](uint32_t number) const { return routes_[number]; }

  void set_withdrawn(size_t link, bool withdrawn);
  // Returns whether some QP would have used the link while it was withdrawn.
  bool was_avoided(size_t link) const { return avoided_[link]; }
  // Returns how often a QP has moved to another path.
  uint64_t moves() const { return moves_; }

 private:
  void choose(Choice& choice);
  Route path(const Choice& choice, uint32_t number) const;
  bool is_usable(const Route& route) const;

  const fabric::Topology& topology_;
  std::vector<bool> withdrawn_;
  std::vector<bool> avoided_;
  std::vector<Route> routes_;
  uint64_t epoch_ = 1;
  uint64_t moves_ = 0;
};

}  // namespace mrc::sim::roce
