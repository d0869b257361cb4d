// A random program of RC requests from one End to another, and a sequential model of its outcome.
//
// The model carries out each request whole, in posting order, on copies of the two memories. The
// program fences exactly where RC leaves the order open: behind a READ or an atomic whose memory a
// later request uses.
#pragma once

#include <vector>

#include "support/connection.hpp"

namespace mrc::test {

class RcModel : NonMovable {
 public:
  // Each end has a local area for its own requests, and then a remote area for those of its peer.
  static constexpr uint32_t kArea = 8 << 10;

  // If the program `has_fault`, one of its requests is invalid.
  RcModel(End& requester, End& responder, Random& random, size_t requests, bool has_fault);

  bool has_unposted() const {
    return posted_ < steps_.size() || receives_posted_ < receives_.size();
  }
  // These two functions post the next request and the next receive, if there is one.
  void post();
  void post_receive();

  // These two functions throw if the completions or the memories differ from the model's.
  void check_completions();
  void check_end() const;
  bool finished() const { return completed_ == steps_.size(); }

 private:
  struct Range {
    uint32_t offset;
    uint32_t length;
  };
  using List = std::vector<Range>;

  struct Step {
    ibv_wr_opcode opcode;
    unsigned flags;
    uint32_t length;
    List local;
    // This is the receive's list for a SEND.
    List remote;
    Bytes inline_data;
    uint64_t compare_add;
    uint64_t swap;
    ibv_wc_status status = IBV_WC_SUCCESS;
    ibv_wc_status receive_status = IBV_WC_SUCCESS;
    // These bits are flipped in the request's keys, and in those of its receive.
    uint32_t lkey_error = 0;
    uint32_t rkey_error = 0;
  };

  // The model's copy of an area, which starts at `base` in its end's memory.
  struct Area {
    Area(End& owner, uint32_t first, Random& random);
    Bytes read(const List& list, uint32_t length) const;
    // `step` becomes the last writer of these bytes.
    void write(const List& list, const Bytes& bytes, size_t step);
    // Throws unless the end's memory has the model's bytes wherever no step from `end` on writes.
    void check(const List& list, size_t end) const;

    End& end;
    uint32_t base;
    Bytes bytes;
    // This is 0 for a byte that no step writes, and otherwise the last such step plus 1.
    std::vector<uint8_t> writer;
  };

  uint32_t random_length();
  Range random_range(uint32_t length, uint32_t alignment = 1);
  List random_list(uint32_t length);
  Step random_step();
  void make_faulty(Step& step);
  bool needs_fence(const Step& step) const;
  void execute(const Step& step, size_t index);
  std::vector<ibv_sge> elements_of(const Area& area, const List& list, uint32_t key_error) const;
  void check_send(const ibv_wc& completion);
  void check_receive(const ibv_wc& completion);

  Random& random_;
  Area local_;
  Area remote_;
  std::vector<Step> steps_;
  // These are the indexes of the steps that take a receive.
  std::vector<size_t> receives_;
  // This is the faulty step, or else the number of steps.
  size_t fault_;
  // The steps before this one are behind a fence.
  size_t fenced_ = 0;
  size_t posted_ = 0;
  size_t receives_posted_ = 0;
  size_t completed_ = 0;
  size_t sends_seen_ = 0;
  size_t receives_seen_ = 0;
  // The remote bytes of the steps before this one have been checked.
  size_t remote_checked_ = 0;
};

}  // namespace mrc::test
