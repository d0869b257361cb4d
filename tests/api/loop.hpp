// A fixture for tests of the verbs API, which needs no second process.
#pragma once

#include <optional>

#include "api/fixture.hpp"

namespace mrc::test {

// A plain verbs QP connected to itself, with an extended CQ and the ibv_wr_* calls.
struct Loopback : TestDevice {
  static constexpr uint32_t kDepth = 4;
  static constexpr uint32_t kInline = 64;

  explicit Loopback(ibv_comp_channel* events = nullptr, uint32_t cq_entries = 16);

  void connect() const;
  int move_to(ibv_qp_state state) const;
  int post(ibv_send_wr request) const;
  int post_receive(uint64_t id = 0) const;
  // Returns the next completion, or a general error if none comes. Any thread may call this.
  ibv_wc next() const;
  bool succeeds() const { return next().status == IBV_WC_SUCCESS; }
  ibv_cq_ex* extended_cq() const { return reinterpret_cast<ibv_cq_ex*>(cq.get()); }

  Owned<ibv_cq> cq;
  Owned<ibv_qp> qp;
};

}  // namespace mrc::test
