// One end of scripts/soak. Each message on its standard input, a socket, brings a seed and a socket
// to the other end; it plays a lane on that. When that input ends it prints its totals.
#include <malloc.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <thread>

#include "base/error.hpp"
#include "base/time.hpp"
#include "soak/lane.hpp"

using namespace mrc;

namespace {

UniqueFd next_lane(uint64_t& seed) {
  iovec piece{&seed, sizeof seed};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> rights{};
  msghdr message{nullptr, 0, &piece, 1, rights.data(), rights.size(), 0};
  if (recvmsg(STDIN_FILENO, &message, 0) != sizeof seed) return {};
  int socket = -1;
  std::memcpy(&socket, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof socket);
  return UniqueFd(socket);
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape)
  static soak::SoakDevice device{};
  static soak::Totals totals;
  int count = 0;
  ibv_device** list = ibv_get_device_list(&count);
  device.verbs = ibv_open_device(list[count - 1]);
  device.context = mrc_create_context(device.verbs, nullptr);
  device.pd = ibv_alloc_pd(device.verbs);
  if (device.pd == nullptr || ibv_query_gid(device.verbs, 1, 0, &device.gid) != 0) return 1;

  uint64_t seed = 0;
  while (UniqueFd socket = next_lane(seed)) {
    std::thread([seed, socket = std::move(socket)] {
      run_lane(device, socket, seed, totals);
      malloc_trim(0);  // so that what is resident is what is in use
    }).detach();
  }
  fmt::print("{} QPs, {} completions, {} bytes checked\n", totals.qps.load(),
             totals.completions.load(), totals.bytes_checked.load());
  std::fflush(stdout);
  _exit(totals.bytes_checked > 0 ? 0 : 1);
}
