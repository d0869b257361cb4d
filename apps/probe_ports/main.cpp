// mrc-probe-ports: starts the device's ports and exits, which leaves a record of their MTUs. libmrc
// runs this program; see lib/runtime/port_mtus.hpp.
#include <mrc_ext.h>

#include <cstdlib>

int main() {
  // The capture file belongs to the calling program, so it must not be overwritten here. That
  // program also reports any failure, when it starts the ports itself.
  unsetenv("MRC_PCAP");
  setenv("MRC_LOG", "off", 1);
  int count = 0;
  ibv_device** devices = ibv_get_device_list(&count);
  ibv_context* context = count > 0 ? ibv_open_device(devices[count - 1]) : nullptr;
  mrc_ext_device_info info{};
  return context != nullptr && mrc_ext_query_device(context, &info, sizeof info) == 0 ? 0 : 1;
}
