// The base fixture of the API tests: an open device with a PD and a registered buffer. These tests
// use only the public headers, and connect QPs to each other within this process.
#pragma once

#include <mrc_ext.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "base/non_movable.hpp"
#include "base/time.hpp"
#include "support/catch.hpp"

namespace mrc::test {

template <typename T>
using Owned = std::unique_ptr<T, int (*)(T*)>;

template <typename T>
Owned<T> own(T* object, int (*destroy)(T*)) {
  REQUIRE(object != nullptr);
  return {object, destroy};
}

struct TestDevice : NonMovable {
  static constexpr int kAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
  static constexpr size_t kHalf = 1 << 20;
  static constexpr int kRtrMask =
      IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;

  TestDevice();

  // Returns attributes that suit any transition from INIT to RTS.
  ibv_qp_attr attributes(ibv_qp_state state, uint32_t peer_qpn) const;
  // Returns a signalled write from the first half of `memory` to the second. The request's SGE is
  // valid until the next call.
  ibv_send_wr write(uint32_t length, ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE);
  bool arrived(size_t length) const;

  Owned<ibv_context> verbs;
  Owned<ibv_pd> pd;
  std::vector<uint8_t> memory;
  Owned<ibv_mr> mr;
  ibv_sge piece{};
};

// Returns the directory of the controller's state. A test that creates the directory removes it.
std::filesystem::path state_directory();

// Calls `condition` until it returns true, for at most 20 seconds.
bool eventually(const std::function<bool()>& condition);
bool readable(int fd, Duration within = 0s);

}  // namespace mrc::test
