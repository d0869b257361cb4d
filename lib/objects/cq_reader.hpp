// The extended polling interface of a CQ. It reads one completion at a time, and holds a mutex from
// a successful ibv_start_poll until ibv_end_poll.
#pragma once

#include <infiniband/verbs.h>

#include <mutex>

#include "base/non_movable.hpp"

namespace mrc::api {

class CqReader : NonMovable {
 public:
  // A completion has these IBV_WC_EX_WITH_* fields.
  static constexpr uint64_t kFields = IBV_WC_STANDARD_FLAGS;

  // Fills in the CQ's extended operations.
  static void install(ibv_cq_ex& cq);

 private:
  int advance(ibv_cq_ex& cq);
  template <auto Field, typename Result>
  static Result read(ibv_cq_ex* cq);

  std::mutex reading_;
  ibv_wc current_{};
};

}  // namespace mrc::api
