// Stands in front of DPDK and libc, for the whole process.
#include "start/system_calls.hpp"

#include <dlfcn.h>

#include <cerrno>
#include <cstdint>
#include <utility>

namespace mrc::test {

bool (*should_fail)(std::string_view call) = nullptr;
void* dpdk_driver = nullptr;

namespace {

thread_local bool is_inside = false;

template <typename Result, typename... Arguments>
Result pass_or_fail(const char* call, Result failure, Arguments... arguments) {
  if (!is_inside && should_fail != nullptr && should_fail(call)) {
    errno = ENOMEM;
    return failure;
  }
  void* real = dlsym(std::string_view(call).starts_with("rte_") ? dpdk_driver : RTLD_NEXT, call);
  const bool was_inside = std::exchange(is_inside, true);
  const Result result = reinterpret_cast<Result (*)(Arguments...)>(real)(arguments...);
  is_inside = was_inside;
  return result;
}

}  // namespace
}  // namespace mrc::test

// All of them take at most seven integers or pointers, which every 64-bit ABI passes alike.
using Word = uintptr_t;
#define STAND_IN(name, failure)                                                               \
  __attribute__((visibility("default"))) decltype(failure) stand_in_##name(                   \
      Word, Word, Word, Word, Word, Word, Word) __asm__(#name);                               \
  decltype(failure) stand_in_##name(Word a, Word b, Word c, Word d, Word e, Word f, Word g) { \
    return mrc::test::pass_or_fail(#name, failure, a, b, c, d, e, f, g);                      \
  }

STAND_IN(rte_eal_init, -1)
STAND_IN(rte_eal_alarm_set, -ENOMEM)
STAND_IN(rte_vdev_init, -EIO)
STAND_IN(rte_eth_dev_get_port_by_name, -ENODEV)
STAND_IN(rte_eth_dev_owner_new, -ENOMEM)
STAND_IN(rte_eth_dev_owner_set, -EPERM)
STAND_IN(rte_eth_dev_info_get, -EIO)
STAND_IN(rte_eth_dev_configure, -EIO)
STAND_IN(rte_eth_dev_set_mtu, -EIO)
STAND_IN(rte_eth_dev_adjust_nb_rx_tx_desc, -EIO)
STAND_IN(rte_eth_macaddr_get, -EIO)
STAND_IN(rte_eth_dev_callback_register, -ENOMEM)
STAND_IN(rte_mempool_register_ops, -ENOSPC)
STAND_IN(rte_mempool_create_empty, Word{0})
STAND_IN(rte_mempool_set_ops_byname, -EINVAL)
STAND_IN(rte_mempool_populate_default, -ENOMEM)
STAND_IN(rte_eth_rx_queue_setup, -ENOMEM)
STAND_IN(rte_eth_tx_queue_setup, -ENOMEM)
STAND_IN(rte_eth_dev_start, -EIO)
STAND_IN(rte_eth_promiscuous_disable, -EIO)
STAND_IN(rte_eth_allmulticast_enable, -EIO)
STAND_IN(rte_eth_dev_set_mc_addr_list, -EIO)
STAND_IN(rte_eth_dev_flow_ctrl_get, -EIO)
STAND_IN(rte_eth_link_get_nowait, -EIO)

STAND_IN(pthread_create, EAGAIN)
STAND_IN(socket, -1)
STAND_IN(setsockopt, -1)
STAND_IN(bind, -1)
STAND_IN(listen, -1)
STAND_IN(eventfd, -1)
STAND_IN(mmap64, ~Word{0})
STAND_IN(posix_fallocate64, ENOSPC)
STAND_IN(getrandom, intptr_t{-1})
