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
#include "queues/linked_queue.hpp"

namespace mrc::transport {

// The state of ARP or IPv6 neighbour discovery for one next hop.
struct Lookup {
  // This is the address to resolve. It is null unless the next hop is being looked up.
  const wire::IpAddress* target = nullptr;
  // Neighbours keeps the lookups in queues, in the order in which they fall due.
  QueueLink<Lookup> link;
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
  // An entry waits in queues for each kind of work, so that no periodic work walks the table.
  struct Entry {
    wire::IpAddress address{};
    path::RemoteNode node;
    // Counts the Hold objects that keep this entry in the table.
    size_t holds = 0;
    std::array<Lookup, path::kMaxPlanes> lookups;
    // At this time the ports that the node reported as down count as up again, unless the node has
    // repeated its report. The time counts only while `expiry_link` is in a queue.
    Instant report_expires = kNever;
    QueueLink<Entry> expiry_link;
    // This links the entry into the queue of new entries, and later into the queues of the nodes
    // that have been sent this device's port status and of those that have not.
    QueueLink<Entry> status_link;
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
      Entry& entry = place_->second;
      if (entry.holds++ > 0) return;
      entry.address = address;
      directory.new_entries_.push(entry, entry.status_link);
      for (path::Plane plane = 0; plane < settings.planes(); ++plane) {
        if (settings.has_fixed_next_hop(plane) || address == settings.address) {
          node().set_next_hop(plane, settings.fixed_next_hop(address, plane));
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

  // The NodeAgent takes each new entry from here, and starts to resolve its next hops.
  LinkedQueue<Entry>& new_entries() { return new_entries_; }

 private:
  Entries entries_;
  LinkedQueue<Entry> new_entries_;
};

}  // namespace mrc::transport
