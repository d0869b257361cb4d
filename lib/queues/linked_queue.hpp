// A FIFO queue of objects that carry their own links. No operation allocates, and an object leaves
// the middle of a queue in constant time. An object leaves its queue when it is destroyed, and a
// queue that is destroyed lets go of its objects.
#pragma once

#include "base/non_movable.hpp"

namespace mrc::transport {

template <typename T>
class LinkedQueue;

// The member through which a `T` is in at most one LinkedQueue at a time.
template <typename T>
class QueueLink : NonMovable {
 public:
  QueueLink() = default;
  ~QueueLink() { leave(); }

  bool is_queued() const { return next_ != this; }
  // Does nothing if the object is in no queue.
  void leave() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }

 private:
  friend class LinkedQueue<T>;

  QueueLink* previous_ = this;
  QueueLink* next_ = this;
  T* owner_ = nullptr;
};

template <typename T>
class LinkedQueue : NonMovable {
 public:
  LinkedQueue() = default;
  ~LinkedQueue() {
    while (!empty()) pop();
  }

  bool empty() const { return !ends_.is_queued(); }
  // The queue must not be empty for front() and pop().
  T& front() const { return *ends_.next_->owner_; }
  T& pop() {
    T& first = front();
    ends_.next_->leave();
    return first;
  }
  // Moves `object` to the back of this queue, from any queue that its member `link` is in.
  void push(T& object, QueueLink<T>& link) {
    link.leave();
    link.owner_ = &object;
    attach(link, link);
  }
  // Moves all the objects of `other` to the back of this queue.
  void push_all(LinkedQueue& other) {
    if (other.empty()) return;
    attach(*other.ends_.next_, *other.ends_.previous_);
    other.ends_.previous_ = other.ends_.next_ = &other.ends_;
  }
  // Calls `visit` for each object, oldest first. `visit` must not change the queue.
  template <typename Visit>
  void each(Visit visit) const {
    for (const QueueLink<T>* link = ends_.next_; link != &ends_; link = link->next_)
      visit(*link->owner_);
  }

 private:
  void attach(QueueLink<T>& first, QueueLink<T>& last) {
    first.previous_ = ends_.previous_;
    ends_.previous_->next_ = &first;
    last.next_ = &ends_;
    ends_.previous_ = &last;
  }

  // The links form a ring, in which this link stands between the back and the front.
  QueueLink<T> ends_;
};

}  // namespace mrc::transport
