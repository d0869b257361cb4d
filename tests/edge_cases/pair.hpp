// Two QPs of one verbs device, for one edge case. The program uses nothing but libibverbs, so it
// runs on any device.
#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "base/non_movable.hpp"

namespace mrc::edge {

template <typename T>
using Owned = std::unique_ptr<T, int (*)(T*)>;

constexpr unsigned kRemoteAccess =
    IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
constexpr unsigned kAllAccess = kRemoteAccess | IBV_ACCESS_LOCAL_WRITE;
constexpr uint32_t kRegionSize = 8192;
constexpr uint32_t kDepth = 4;
constexpr uint32_t kQKey = 0x11;

struct Port {
  ibv_context* context;
  int gid_index;
  // After the expected completions, a case waits this long for others.
  std::chrono::milliseconds settling;
};

// How one end is set up.
struct Setup {
  ibv_qp_type type = IBV_QPT_RC;
  ibv_qp_state state = IBV_QPS_RTS;
  unsigned region_access = kAllAccess;
  unsigned qp_access = kRemoteAccess;
  uint8_t read_depth = 4;
  bool has_srq = false;
};

struct End : NonMovable {
  End(const Port& port, const Setup& given);

  void connect(const Port& port, const End& peer);
  void move_to(ibv_qp_state state) const;
  ibv_sge element(uint32_t length) const {
    return {reinterpret_cast<uintptr_t>(memory.data()), length, region->lkey};
  }

  Setup setup;
  std::vector<uint64_t> memory;
  Owned<ibv_pd> pd;
  Owned<ibv_mr> region;
  Owned<ibv_cq> cq;
  Owned<ibv_srq> srq{nullptr, ibv_destroy_srq};
  Owned<ibv_qp> qp{nullptr, ibv_destroy_qp};
  Owned<ibv_ah> ah{nullptr, ibv_destroy_ah};
};

class Pair : NonMovable {
 public:
  Pair(const Port& port, const Setup& of_requester, const Setup& of_responder);

  // Returns a valid signalled request, whose element is `local`.
  ibv_send_wr request(ibv_wr_opcode opcode);
  void post(ibv_send_wr request);
  // Posts the responder's receive, to its SRQ if it has one.
  void post_receive(ibv_sge element);
  // Waits for the completions, and describes them, the refused posts and the QPs' states.
  std::string outcome();

  End requester;
  End responder;
  ibv_sge local = requester.element(8);

 private:
  const Port& port_;
  size_t posted_ = 0;
  std::string refusals_;
};

}  // namespace mrc::edge
