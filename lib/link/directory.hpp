// The table of the remote nodes that a device's QPs are connected to. An entry holds the MAC
// address of the next hop towards the node on each plane (one of the parallel networks), and the
// ports that the node reports as down.
//
// The table belongs to the first engine, whose NodeAgent resolves next hops and exchanges port
// status updates. Hold that engine's lock to use the table, or to create or destroy a Hold. A QP on
// any engine may use the `node` of its own Hold without that lock, because the node's fields are
// atomic.
#pragma once

#include <array>
#include <map>

#include "base/time.hpp"
#include "link/settings.hpp"
#include "path/remote_node.hpp"

namespace mrc::transport {

// The state of ARP or IPv6 neighbour discovery for one next hop.
struct Lookup {
  // The next solicitation is sent at this time. The interval doubles with `unanswered`, which
  // counts the solicitations since the last answer.
  Instant due = kLongAgo;
  unsigned unanswered = 0;
  // This is when the neighbour's port on this plane last answered. A neighbour has one address for
  // all its ports, so its port on another plane may answer too. Such an answer is used only if the
  // right port has never answered, or not for 30 s.
  Instant own_plane_heard = kLongAgo;
};

class Directory : NonMovable {
 public:
  struct Entry {
    path::RemoteNode node;
    // Counts the Hold objects that keep this entry in the table.
    size_t holds = 0;
    std::array<Lookup, path::kMaxPlanes> lookups{};
    // At this time the ports that the node reported as down count as up again, unless the node has
    // repeated its report.
    Instant report_expires = kNever;
    // This device sends its own port status to all nodes in numbered rounds. This is the last round
    // that was sent to this node.
    uint64_t last_status_round = 0;
  };
  struct ByBytes {
    bool operator()(const wire::IpAddress& a, const wire::IpAddress& b) const {
      return a.bytes < b.bytes;
    }
  };
  using Entries = std::map<wire::IpAddress, Entry, ByBytes>;

  // A counted reference to an entry. The first Hold adds the entry, and the last Hold removes it. A
  // new entry starts with the next hops that need no lookup: those that the settings fix, and those
  // to this device itself.
  class Hold : NonMovable {
   public:
    Hold(Directory& directory, const Settings& settings, const wire::IpAddress& address)
        : directory_(directory), place_(directory.entries_.try_emplace(address).first) {
      if (place_->second.holds++ > 0) return;
      directory.has_new_entries_ = true;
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

  // Returns whether entries were added since the last mark_seen(). The NodeAgent then starts to
  // resolve their next hops at once.
  bool has_new_entries() const { return has_new_entries_; }
  void mark_seen() { has_new_entries_ = false; }

 private:
  Entries entries_;
  bool has_new_entries_ = false;
};

}  // namespace mrc::transport
