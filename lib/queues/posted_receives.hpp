// The receive requests that a program has posted to one QP, or to a shared receive queue (SRQ).
//
// A QP draws the requests in posting order, and releases each when it completes it. The QPs of an
// SRQ release theirs in any order, so a request is named by its slot and not by its position.
#pragma once

#include <functional>
#include <vector>

#include "base/ring.hpp"
#include "queues/linked_queue.hpp"
#include "queues/sge_list.hpp"

namespace mrc::transport {

class ReceiveQueue;

class PostedReceives : NonMovable {
 public:
  using Slot = uint16_t;

  struct Limits {
    // This is at most 2^16.
    uint32_t depth;
    uint32_t max_elements;
    // If this is false, the scatter lists are never read, because only immediates will arrive.
    bool takes_data = true;
  };

  // The scatter lists name regions of `domain`. `on_limit` is called as arm() describes.
  PostedReceives(const Limits& limits, DomainId domain, std::function<void()> on_limit = {});

  bool accepts_list_of(const ibv_recv_wr& request) const {
    return static_cast<uint32_t>(request.num_sge) <= max_elements_;
  }
  // Returns 0, EINVAL for too many scatter elements, or ENOMEM if every slot is taken.
  int post(const ibv_recv_wr& request);

  // Returns how many requests no QP has drawn.
  size_t undrawn() const { return undrawn_.size(); }
  // Takes the oldest of those requests, which must exist.
  Slot draw();
  // These two functions take a drawn request. The first frees its slot, and the second lets a QP
  // draw it again.
  void release(Slot slot) { free_.push_back(slot); }
  void put_back(Slot slot) { undrawn_.push(slot); }

  uint64_t id_of(Slot slot) const { return entries_[slot].id; }
  SgeList list_of(Slot slot) const {
    return {lists_.data() + size_t{slot} * kept_elements_, entries_[slot].element_count};
  }
  DomainId domain() const { return domain_; }

  // The first draw that leaves fewer than `limit` requests calls `on_limit`, and sets the limit to
  // 0, which disarms it.
  void arm(uint32_t limit) { limit_ = limit; }
  uint32_t limit() const { return limit_; }

  // The QPs of these queues hold a write with immediate for which there was no request.
  LinkedQueue<ReceiveQueue>& starved() { return starved_; }

 private:
  struct Entry {
    uint64_t id;
    uint32_t element_count;
  };

  uint32_t max_elements_;
  uint32_t kept_elements_;
  DomainId domain_;
  uint32_t limit_ = 0;
  std::function<void()> on_limit_;
  std::vector<Entry> entries_;
  std::vector<ibv_sge> lists_;
  std::vector<Slot> free_;
  Ring<Slot> undrawn_;
  LinkedQueue<ReceiveQueue> starved_;
};

}  // namespace mrc::transport
