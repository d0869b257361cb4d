#include "api/fixture.hpp"

#include <poll.h>
#include <unistd.h>

#include <cstring>
#include <thread>

namespace mrc::test {
namespace {

ibv_context* open_device() {
  // Never a device that the host has configured, or a link that another process uses.
  setenv("MRC_CONFIG", "default", 1);
  setenv("MRC_LINK", fmt::format("test-{}", getpid()).c_str(), 1);
  setenv("MRC_STATE_DIR", state_directory().c_str(), 1);
  int count = 0;
  ibv_device** list = ibv_get_device_list(&count);
  REQUIRE(std::string(ibv_get_device_name(list[count - 1])) == "mrc0");
  ibv_context* context = ibv_open_device(list[count - 1]);
  ibv_free_device_list(list);
  return context;
}

}  // namespace

std::filesystem::path state_directory() {
  return std::filesystem::temp_directory_path() / fmt::format("mrc-test-state-{}", getpid());
}

TestDevice::TestDevice()
    : verbs(own(open_device(), ibv_close_device)),
      pd(own(ibv_alloc_pd(verbs.get()), ibv_dealloc_pd)),
      memory(2 * kHalf),
      mr(own(ibv_reg_mr(pd.get(), memory.data(), memory.size(), kAccess), ibv_dereg_mr)) {
  for (size_t i = 0; i < kHalf; ++i) memory[i] = static_cast<uint8_t>(i * 7 + (i >> 8)) | 1;
}

ibv_qp_attr TestDevice::attributes(ibv_qp_state state, uint32_t peer_qpn) const {
  ibv_qp_attr attr{};
  attr.qp_state = state;
  attr.port_num = 1;
  attr.qp_access_flags = kAccess;
  attr.path_mtu = IBV_MTU_4096;
  attr.dest_qp_num = peer_qpn;
  attr.timeout = 7;
  attr.retry_cnt = attr.rnr_retry = 14;  // as OCP's benchmark passes them
  attr.ah_attr.is_global = 1;
  attr.ah_attr.grh.sgid_index = 3;
  REQUIRE(ibv_query_gid(verbs.get(), 1, 3, &attr.ah_attr.grh.dgid) == 0);
  return attr;
}

ibv_send_wr TestDevice::write(uint32_t length, ibv_wr_opcode opcode) {
  piece = {reinterpret_cast<uintptr_t>(memory.data()), length, mr->lkey};
  ibv_send_wr request{};
  request.sg_list = &piece;
  request.num_sge = length > 0 ? 1 : 0;
  request.opcode = opcode;
  request.send_flags = IBV_SEND_SIGNALED;
  request.wr.rdma = {piece.addr + kHalf, mr->rkey};
  return request;
}

bool TestDevice::arrived(size_t length) const {
  return std::memcmp(memory.data(), memory.data() + kHalf, length) == 0;
}

bool eventually(const std::function<bool()>& condition) {
  for (const Instant end = std::chrono::steady_clock::now() + 20s; !condition();
       std::this_thread::yield()) {
    if (std::chrono::steady_clock::now() > end) return false;
  }
  return true;
}

bool readable(int fd, Duration within) {
  pollfd watched{fd, POLLIN, 0};
  return poll(&watched, 1, static_cast<int>(within / 1ms)) == 1;
}

}  // namespace mrc::test
