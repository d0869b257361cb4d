#pragma once

#include <array>
#include <map>

#include "base/time.hpp"
#include "link/settings.hpp"
#include "path/remote_node.hpp"

namespace mrc::transport {

// The search for one next hop.
struct Lookup {
  Instant due = kLongAgo;
  unsigned unanswered = 0;
  Instant own_plane_heard = kLongAgo;  // when the port of this very plane last answered
};

// The nodes that a device's QPs are connected to. Entries come and go only while no engine runs.
// An entry's `node` is for every engine, and the rest for the one that has the NodeAgent.
class Directory : NonMovable {
 public:
  struct Entry {
    path::RemoteNode node;
    size_t holds = 0;
    std::array<Lookup, path::kMaxPlanes> lookups{};
    Instant report_expires = kNever;
    uint64_t told_in_round = 0;  // of our port status
  };
  struct ByBytes {
    bool operator()(const wire::IpAddress& a, const wire::IpAddress& b) const {
      return a.bytes < b.bytes;
    }
  };
  using Entries = std::map<wire::IpAddress, Entry, ByBytes>;

  // Keeps a node in the directory.
  class Hold : NonMovable {
   public:
    Hold(Directory& directory, const Settings& settings, const wire::IpAddress& address)
        : directory_(directory), place_(directory.entries_.try_emplace(address).first) {
      if (place_->second.holds++ > 0) return;
      directory.has_news_ = true;
      for (path::Plane plane = 0; plane < settings.planes(); ++plane) {
        if (settings.has_fixed_next_hop(plane) || address == settings.address) {
          node().set_next_hop(plane, settings.links[plane].destination);
        }
      }
    }
    ~Hold() {
      if (--place_->second.holds == 0) directory_.entries_.erase(place_);
    }
    path::RemoteNode& node() const { return place_->second.node; }

   private:
    Directory& directory_;
    Entries::iterator place_;
  };

  Entries& entries() { return entries_; }
  Entry* find(const wire::IpAddress& address) {
    const auto found = entries_.find(address);
    return found != entries_.end() ? &found->second : nullptr;
  }

  // Whether there are entries that the agent has not seen.
  bool has_news() const { return has_news_; }
  void mark_seen() { has_news_ = false; }

 private:
  Entries entries_;
  bool has_news_ = false;
};

}  // namespace mrc::transport
