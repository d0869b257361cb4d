// Decides which of an engine's QPs sends next. Every operation of the data path takes constant
// time.
//
// A QP with little to send is "small", and goes ahead of the others, which are "bulk". When both
// kinds have packets, neither gets more than half of the packets, so neither starves. Within a
// kind, the QPs take turns.
//
// Going first is of little use if the port's ring is full of bulk, and each QP's congestion window
// alone is enough to keep the path busy. So the bulk QPs to one peer share one limit on their bytes
// in flight, which is about one such window. Many QPs then queue no more frames than one QP does.
#pragma once

#include <map>

#include "queues/linked_queue.hpp"
#include "transport/queue_pair.hpp"

namespace mrc::engine {

class ScheduledQp;

class Scheduler : NonMovable {
  struct Group;

 public:
  // A QP sends at most this many packets before the next QP has its turn.
  static constexpr size_t kTurn = 32;

  // A QP's place in a scheduler.
  class Member : NonMovable {
   public:
    Member(ScheduledQp& owner, transport::QueuePair& qp) : owner_(owner), qp_(qp) {}
    ~Member() { leave(); }

    bool has_joined() const { return scheduler_ != nullptr; }
    // Call join() when the QP reaches RTR, after Scheduler::reserve(). It does not throw.
    void join(Scheduler& scheduler);
    void leave();
    // Queues the QP for a turn if it has a packet to send, and counts its bytes in flight anew.
    // Call this after each change of the QP, which includes each turn.
    void update();
    // Call this before the QP's timer runs. If the timer has expired and a slow path does not
    // explain that, the QP's bytes stop counting against the other QPs until an answer comes.
    void on_timer(Instant now);

   private:
    friend class Scheduler;

    void count_bytes();
    // A late QP keeps its number, because its next answer may well be for the earlier turn.
    void number_turn() {
      if (!is_late_) last_turn_ = ++group_->turns;
    }

    ScheduledQp& owner_;
    transport::QueuePair& qp_;
    Scheduler* scheduler_ = nullptr;
    Group* group_ = nullptr;
    transport::QueueLink<Member> link_;
    // These are the QP's bytes in flight at the last update(), and those that its group counts.
    uint32_t in_flight_ = 0;
    uint32_t counted_ = 0;
    // This was Group::turns at the QP's last turn.
    uint64_t last_turn_ = 0;
    // The QP was a bulk QP when it was last queued.
    bool is_bulk_ = false;
    // The QP's timer has expired since its last answer. A small QP's bytes count only then.
    bool is_late_ = false;
    bool is_unanswered_ = false;
  };

  struct Turn {
    ScheduledQp& qp;
    size_t packets;
  };

  explicit Scheduler(const transport::Settings& settings);

  // Allocates what the next join() may need.
  void reserve();
  // Returns whether some QP may have a turn now.
  bool any_ready() const { return !small_.empty() || !bulk_.empty(); }
  // Lets the next QP put packets in the outbox. any_ready() must be true. The QP is not queued
  // again before its next update().
  Turn give_turn(Instant now);

 private:
  // The QPs to one peer.
  struct Group {
    wire::IpAddress peer{};
    size_t members = 0;
    // These bulk QPs wait for a turn.
    transport::LinkedQueue<Member> waiting;
    size_t waiting_count = 0;
    // The group is in `bulk_` while a QP waits and the limit allows that QP a turn. At the front,
    // the group stays for as many turns as it has waiting QPs, so that all QPs get equal turns.
    transport::QueueLink<Group> link;
    size_t turns_left = 0;
    uint64_t in_flight = 0;
    // The limit is in bytes. Its cap follows from the least round trip that any of the QPs has
    // seen.
    uint64_t limit = 0;
    uint64_t cap = 0;
    Duration least_rtt = Duration::max();
    // These bytes were sent in turns that reached the limit. When they amount to `drain_after`
    // times the limit, the group drains: no QP has a turn until nothing is in flight.
    uint64_t sent_at_limit = 0;
    uint64_t drain_after = 8;
    bool is_draining = false;
    // The turns are numbered. A QP that awaits an answer for a turn before `overdue_before`
    // is not merely queued behind the others, because a later turn was answered or none is.
    uint64_t turns = 0;
    uint64_t overdue_before = 0;
    // All turns so far become overdue once no QP has had an answer for as long as `patience`. That
    // time doubles whenever it runs out, or else a slow path would be flooded by ever more QPs.
    bool was_answered = false;
    Instant quiet_since = kLongAgo;
    Duration patience{};
  };
  using Groups = std::map<wire::IpAddress, Group, transport::Directory::ByBytes>;

  Member& next_bulk_qp();
  void set_cap(Group& group, const transport::QueuePair& qp) const;
  void raise_limit(Group& group, const transport::QueuePair& qp, uint32_t answered) const;
  static void drain_if_due(Group& group, uint32_t bytes_of_turn);
  // Adds the group to `bulk_`, or takes it out.
  void review(Group& group);

  const transport::Settings& settings_;
  // If this is false, all QPs form one group, which has no limit.
  bool limits_peers_;
  Groups groups_;
  Groups::node_type spare_group_;
  transport::LinkedQueue<Member> small_;
  transport::LinkedQueue<Group> bulk_;
  // The small QPs have sent this many packets more than the bulk QPs. At kTurn they must wait.
  size_t small_lead_ = 0;
};

}  // namespace mrc::engine
