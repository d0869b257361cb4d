#pragma once

#include <infiniband/verbs.h>

#include <mutex>

#include "base/non_movable.hpp"

namespace mrc::api {

// Reads a CQ one completion at a time, from ibv_start_poll to ibv_end_poll.
class CqReader : NonMovable {
 public:
  // The IBV_WC_EX_WITH_* fields that it gives.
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
