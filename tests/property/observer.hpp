// The checker of the property test, which watches one direction of a connection. It checks the
// frames, the target memory and the completions against the writes that were posted.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "support/connection.hpp"

namespace mrc::test {

// Posts random writes from one End to another, and throws when it sees an invariant broken.
//
// Each byte that it writes is its message's number XOR a hash of its address, so any byte of the
// target tells who wrote it.
class Observer : NonMovable {
 public:
  static constexpr size_t kTargetSize = 16 << 10;
  static constexpr size_t kMemorySize = 256 << 10;

  Observer(End& sender, End& receiver, Random& random);

  bool can_post() const { return messages_.size() < planned_; }
  void post(bool with_wrong_key = false);
  void post_receive() { receiver_.post_receives(1); }
  // From now on the target may not change, and requests may fail.
  void freeze() { frozen_ = may_fail_ = true; }
  void allow_failure() { may_fail_ = true; }

  void check_frame(const Flight& flight);
  void check_calls();
  void check_poll();
  bool finished() const { return !can_post() && completed_ == messages_.size(); }
  void check_end() const;

 private:
  struct Message {
    size_t offset;
    uint32_t length;
    int64_t end_packet;
    bool immediate;
    bool signalled;
    bool wrong_key;
    size_t source;
  };

  std::optional<Message> plan();
  size_t writer_at(size_t offset) const;
  bool visible(size_t index, size_t before_offset) const;
  void check_sack(const wire::Seth& seth) const;
  void check_memory();
  void check_new_byte(size_t offset);
  void check_receives();
  void check_sends();
  void reuse_buffers(size_t index);

  End& sender_;
  End& receiver_;
  Random& random_;
  size_t planned_;
  bool ordered_;
  bool may_overlap_;
  bool frozen_ = false;
  bool may_fail_ = false;
  bool failed_ = false;
  std::vector<Message> messages_;
  std::vector<size_t> immediates_;
  std::set<int64_t> launched_;  // At least one copy of each of these packets was not lost.
  Bytes before_;
  size_t next_source_ = kTargetSize;
  int64_t acknowledged_ = 0;  // Transport ACKs have covered this many packets.
  uint64_t polls_seen_ = 0;
  size_t whole_ = 0;  // This many messages, from the first on, are wholly in memory.
  size_t completed_ = 0;
  size_t sends_seen_ = 0;
  size_t receives_seen_ = 0;
  size_t immediates_seen_ = 0;
};

}  // namespace mrc::test
