// A DPDK application that starts EAL with its arguments, and then uses mrc0. It prints the ports
// that are left to it, and answers on mrc0's until its input ends.
#include <mrc_ext.h>
#include <rte_eal.h>
#include <rte_ethdev.h>

#include <cstdio>

int main(int argc, char** argv) {
  if (rte_eal_init(argc, argv) < 0) return 1;
  int count = 0;
  ibv_device** devices = ibv_get_device_list(&count);
  ibv_context* context = ibv_open_device(devices[count - 1]);
  mrc_ext_device_info info{};
  if (context == nullptr || mrc_ext_query_device(context, &info, sizeof info) != 0) return 1;
  std::printf("mrc0 has %u planes, and I have %u ports\n", info.planes,
              unsigned{rte_eth_dev_count_avail()});
  std::fflush(stdout);
  while (std::getchar() != EOF) continue;
}
