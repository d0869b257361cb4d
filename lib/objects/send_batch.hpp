// The work requests that a program builds with the ibv_wr_* calls, from ibv_wr_start until
// ibv_wr_complete posts them together or ibv_wr_abort drops them. The building calls return
// nothing, so the batch keeps the first error for ibv_wr_complete to return.
#pragma once

#include <infiniband/verbs.h>

#include <mutex>
#include <span>
#include <vector>

#include "base/non_movable.hpp"

namespace mrc::api {

class SendBatch : NonMovable {
 public:
  // Fills in the QP's ibv_wr_* operations. `qp` must be an api::Qp, whose batch() they use.
  static void install(ibv_qp_ex& qp);

 private:
  // Locks building_, and empties the batch.
  void start(ibv_qp_ex& qp);
  // Appends `request`, which has no data yet, for the ibv_wr_* function named `call`. The wr_id and
  // flags come from the fields of `qp`, where the program has set them.
  static void add(ibv_qp_ex* qp, const char* call, ibv_send_wr request) noexcept;
  void set_datagram_address(const ibv_qp_ex& qp, ibv_ah* ah, uint32_t qpn, uint32_t q_key) noexcept;
  // These two give the last request its data. `limit` is the QP's max_inline_data.
  void set_sges(std::span<const ibv_sge> sges) noexcept;
  void set_inline(std::span<const ibv_data_buf> buffers, size_t limit) noexcept;
  // Records `error` unless an earlier error is recorded. An `error` of 0 has no effect.
  void fail(int error) { error_ = error_ != 0 ? error_ : error; }
  // Logs that the ibv_wr_* function named `call` is not supported, and records EOPNOTSUPP.
  static void refuse(ibv_qp_ex* qp, const char* call) noexcept;
  // Calls `step` on the last request. Records EINVAL if there is no request, or it already has
  // data.
  template <typename Step>
  void amend_last(Step step) noexcept;
  // Posts all the requests or none, and unlocks building_. Returns 0 or an errno value.
  int complete(ibv_qp_ex& qp) noexcept;

  // This mutex is held from ibv_wr_start until ibv_wr_complete or ibv_wr_abort.
  std::mutex building_;
  int error_ = 0;
  // sges_ and inline_data_ may move as they grow, so the requests get their pointers into those
  // vectors only in complete().
  std::vector<ibv_send_wr> requests_;
  std::vector<ibv_sge> sges_;
  std::vector<uint8_t> inline_data_;
};

}  // namespace mrc::api
