// The extended polling interface of a CQ: ibv_start_poll, ibv_next_poll, ibv_end_poll and the
// ibv_wc_read_* calls. The reader takes one completion at a time from the CQ's ordinary poll. It
// holds a mutex from a successful ibv_start_poll until ibv_end_poll, so that no other thread
// replaces the completion that the program is reading.
#pragma once

#include <infiniband/verbs.h>

#include <mutex>

#include "base/non_movable.hpp"

namespace mrc::api {

class CqReader : NonMovable {
 public:
  // ibv_create_cq_ex accepts only these IBV_WC_EX_WITH_* flags, which name the fields of an ibv_wc.
  static constexpr uint64_t kFields = IBV_WC_STANDARD_FLAGS;

  // Fills in the CQ's extended operations. `cq` must be an api::Cq, whose reader() they use.
  static void install(ibv_cq_ex& cq);

 private:
  // Polls the next completion into current_. Returns 0, ENOENT if the CQ is empty, or another errno
  // value.
  int advance(ibv_cq_ex& cq);
  // Implements the ibv_wc_read_* call for one field of current_.
  template <auto Field, typename Result>
  static Result read(ibv_cq_ex* cq);

  std::mutex reading_;
  ibv_wc current_{};
};

}  // namespace mrc::api
