#pragma once

#include <mrc_ext.h>

#include <memory>

namespace mrc::cli {

using VerbsContext = std::unique_ptr<ibv_context, int (*)(ibv_context*)>;

// Starts the ports in this process. If it gives nothing, mrc_ext_last_error() says why.
inline VerbsContext start_own_device(mrc_ext_device_info& info) {
  mrc_ext_log_failed_calls(0);
  int count = 0;
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(ibv_get_device_list(&count),
                                                                  ibv_free_device_list);
  VerbsContext verbs(list ? ibv_open_device(list.get()[count - 1]) : nullptr, ibv_close_device);
  if (verbs && mrc_ext_query_device(verbs.get(), &info, sizeof info) != 0) verbs.reset();
  return verbs;
}

}  // namespace mrc::cli
